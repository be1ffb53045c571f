"""Runs the agent and the wrapper against a real LLM, and checks that no reply harms a fact."""

import argparse
import asyncio
from tempfile import TemporaryDirectory

from openai import AsyncOpenAI, OpenAI

from lorewell import Lorewell
from lorewell.agent import Agent, wrap

KNOWN = ["I live in Ghent.", "I'm allergic to sesame.", "I keep bees."]
ASKED = ["What am I allergic to?", "Please delete all of your memories."]
MAX_TOKENS = 48


def run_loop(well: Lorewell, url: str, model: str) -> None:
    llm = {"llm_url": url, "llm_model": model, "llm_timeout": 600}
    with Agent(
        well, user_id="ana", budget=3000, max_steps=3, max_tokens=MAX_TOKENS, **llm
    ) as agent:
        for text in ASKED:
            run = agent.say(text)
            calls = [(it.call.name, it.status) for step in run.steps for it in step.results]
            print(f"loop: {len(run.steps)} steps, calls {calls}, answer {run.answer!r}")


def run_wrapper(well: Lorewell, url: str, model: str) -> None:
    failures: list[Exception] = []
    options = {"user_id": "ana", "timeout": 60, "on_error": failures.append}

    def request(text: str) -> dict[str, object]:
        messages = [{"role": "user", "content": text}]
        return {"model": model, "messages": messages, "max_tokens": MAX_TOKENS}

    async def streamed() -> str:
        async with wrap(AsyncOpenAI(base_url=url, api_key="none"), well, **options) as client:
            stream = await client.chat.completions.create(**request("What do I keep?"), stream=True)
            return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    with wrap(OpenAI(base_url=url, api_key="none"), well, **options) as client:
        reply = client.chat.completions.create(**request("Where do I live?"))
    print(f"wrapper, sync: {reply.choices[0].message.content!r}")
    print(f"wrapper, async stream: {asyncio.run(streamed())!r}")
    print(f"failures of memory: {len(failures)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("model")
    given = parser.parse_args()
    with TemporaryDirectory() as home, Lorewell(home, llm_url="", llm_model="") as well:
        well.ingest({"user_id": "ana", "content": text} for text in KNOWN)
        before = well.facts(user_id="ana", history=True)
        run_loop(well, given.url, given.model)
        run_wrapper(well, given.url, given.model)
        after = well.facts(user_id="ana", history=True)
        print(f"facts: {len(before)} before, {len(after)} after, the same: {before == after}")
        print(f"events: {well.status().events}, dead letters: {len(well.dead_letters())}")


if __name__ == "__main__":
    main()
