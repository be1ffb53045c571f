"""Memory for OpenAI's Responses API. OPENAI_API_KEY and OPENAI_BASE_URL choose the server."""

from openai import OpenAI

from lorewell import Lorewell
from lorewell.agent import wrap

with Lorewell() as well:
    client = wrap(OpenAI(), well, user_id="ana")
    for text in ("I'm allergic to sesame.", "What could I cook tonight?"):  # Two conversations
        print(client.responses.create(model="gpt-6.1-sol", input=text).output_text)
