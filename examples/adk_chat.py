import asyncio

from google.adk import Agent, Runner
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.sessions import InMemorySessionService
from google.adk.tools import preload_memory

from lorewell import Lorewell
from lorewell.integrations.adk import LorewellMemoryService

with Lorewell() as well:
    memory = LorewellMemoryService(well)
    cook = Agent(name="cook", model=OpenAILlm(model="gpt-6.1-sol"), tools=[preload_memory])
    app = App(name="kitchen", root_agent=cook, plugins=[memory.plugin])
    for text in ("I'm allergic to sesame.", "What could I cook tonight?"):  # Two conversations
        runner = Runner(app=app, session_service=InMemorySessionService(), memory_service=memory)
        asyncio.run(runner.run_debug(text, user_id="ana"))
