"""Memory for a Pydantic AI agent. OPENAI_API_KEY and OPENAI_BASE_URL choose the server."""

from pydantic_ai import Agent

from lorewell import Lorewell
from lorewell.integrations.pydantic_ai import LorewellMemory

with Lorewell() as well:
    agent = Agent("openai-chat:gpt-6.1-sol", capabilities=[LorewellMemory(well)])
    for text in ("I'm allergic to sesame.", "What could I cook tonight?"):  # Two conversations
        print(agent.run_sync(text, user_id="ana").output)
