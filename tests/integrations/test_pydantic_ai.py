"""`LorewellMemory`, in real Pydantic AI agents that call a model on loopback."""

import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelHTTPError,
    ModelRequest,
    ToolReturn,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from lorewell import InvalidInputError, Lorewell, TransientError
from lorewell.core.prompt.block_tags import OPEN
from lorewell.integrations.pydantic_ai import LorewellMemory

from support.chatting import calling, introduce, logged, nobody_there, streaming
from support.examples import assert_remembers, run_example
from support.fake_llm import FakeLLM

KEY = "Where is the spare key of the shed?"


@pytest.fixture(autouse=True)
def _no_telemetry(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")


@pytest.fixture
def llm():
    with FakeLLM(["Noted."]) as running:
        yield running


def agent_of(llm, well, memory=None, **options):
    model = OpenAIChatModel("fake", provider=OpenAIProvider(base_url=llm.url, api_key="none"))
    capability = LorewellMemory(well, **{"timeout": 120, **(memory or {})})
    return Agent(model, capabilities=[capability], **options)


def talk(well, user_id="ana"):
    return [event["content"] for event in logged(well, user_id)]


def test_example(home, monkeypatch):
    assert_remembers("pydantic_ai_chat.py", run_example("pydantic_ai_chat.py", monkeypatch))


@pytest.mark.both_ways
def test_run_gets_memories_and_leaves_events_that_take_feedback(llm, well):
    introduce(well)
    agent = agent_of(llm, well, {"metadata": {"desk": "7"}}, instructions="Be kind.")
    picture = BinaryContent(b"\x89PNG", media_type="image/png")
    result = agent.run_sync([KEY, picture], user_id="ana")

    *system, turn = llm.chats[0].body["messages"]
    assert "Be kind." in str(system).partition("sesame")[0]
    assert "sesame" in str(system)
    block, text, image = turn["content"]
    assert ("flowerpot" in block["text"], text["text"], image["type"]) == (True, KEY, "image_url")
    assert OPEN.encode() not in result.all_messages_json()

    asked, answered = logged(well)[4:]
    assert (asked["content"], asked["session_id"]) == (KEY, result.conversation_id)
    assert (answered["content"], answered["reply_to"]) == ("Noted.", asked["event_id"])
    assert asked["metadata"]["desk"] == answered["metadata"]["desk"] == "7"
    target = result.run_id
    well.ingest([{"kind": "feedback", "user_id": "ana", "target": target, "signal": "dislike"}])
    assert well.flywheel().measures[-1].agent.approval_with_memory == 0


def test_history_is_published_once_and_the_same_words_twice(llm, well):
    agent, history = agent_of(llm, well, {"user_id": "ana"}), []
    for text in ("I keep bees.", "yes", "yes"):
        history = agent.run_sync(text, message_history=history).all_messages()
    # As a chat interface sends it: the new turn is the history's last.
    agent.run_sync(message_history=[*history, ModelRequest.user_text_prompt("no")])
    assert talk(well)[::2] == ["I keep bees.", "yes", "yes", "no"]
    assert len(talk(well)) == 8


def test_what_a_tool_brings_is_not_the_users_and_every_step_has_the_memories(llm, well):
    def look() -> ToolReturn:
        return ToolReturn("done", content="I live in Oslo.")

    introduce(well)
    llm.replies = [calling(("look", {})), "Outside."]
    agent_of(llm, well, tools=[look]).run_sync(KEY, user_id="ana")
    first, second = (request.body["messages"] for request in llm.chats)
    assert "flowerpot" in str(first)
    assert second[: len(first)] == first
    assert OPEN not in str(second[len(first) :])
    assert talk(well)[4:] == [KEY, "Outside."]


def test_run_that_resumes_after_an_approval_answers_the_first_question(llm, well):
    llm.replies = [calling(("look", {})), "Outside."]
    agent = agent_of(llm, well, {"user_id": "ana"}, output_type=[str, DeferredToolRequests])
    agent.tool_plain(name="look", requires_approval=True)(lambda: "done")
    paused = agent.run_sync(KEY)
    approved = DeferredToolResults(approvals={"c0": True})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approved)
    asked, answered = logged(well)
    assert (answered["content"], answered["reply_to"]) == ("Outside.", asked["event_id"])


def test_streamed_and_structured_runs_are_published(llm, well):
    class Count(BaseModel):
        hives: int

    async def main():
        agent = agent_of(llm, well, {"user_id": "ana"})
        async with agent.run_stream("I keep bees.") as run:
            assert await run.get_output() == "Nice bees."
        assert (await agent.run("How many?", output_type=Count)).output.hives == 2

    llm.replies = [streaming("Nice", " bees."), calling(("final_result", {"hives": 2}))]
    asyncio.run(main())
    assert talk(well) == ["I keep bees.", "Nice bees.", "How many?"]


def test_runs_at_once_keep_their_users_apart(llm, well):
    introduce(well)
    agent = agent_of(llm, well, {"user_id": lambda ctx: ctx.deps}, deps_type=str)

    async def main():
        await asyncio.gather(*(agent.run(f"{KEY} #{name}", deps=name) for name in ("ana", "bo")))

    asyncio.run(main())
    told = {"#bo" in str(it.body): "flowerpot" in str(it.body) for it in llm.chats}
    assert told == {False: True, True: False}
    assert talk(well, "bo") == [f"{KEY} #bo", "Noted."]


def test_nothing_is_published_if_read_only_or_nameless_or_refused(llm, well):
    introduce(well)
    errors = []
    agent_of(llm, well, {"read_only": True}).run_sync(KEY, user_id="ana")
    agent_of(llm, well, {"on_error": errors.append}).run_sync(KEY)
    assert [OPEN in str(request.body) for request in llm.chats] == [True, False]
    assert [type(error) for error in errors] == [InvalidInputError]
    llm.replies = [400]
    with pytest.raises(ModelHTTPError):
        agent_of(llm, well).run_sync(KEY, user_id="ana")
    assert len(talk(well)) == 4


def test_users_turn_is_kept_when_a_tool_fails_the_run(llm, home):
    llm.replies = [calling(("look", {}))]
    with Lorewell(home, shards=1) as well:
        agent = agent_of(llm, well)
        agent.tool_plain(name="look")(lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            agent.run_sync("I keep bees.", user_id="ana")
    with Lorewell(home) as well:
        assert talk(well) == ["I keep bees."]


def test_run_goes_on_when_memory_is_down(llm):
    errors = []
    with nobody_there() as url, Lorewell(url) as away:
        agent = agent_of(llm, away, {"on_error": errors.append})
        assert agent.run_sync("I keep bees.", user_id="ana").output == "Noted."
    assert isinstance(errors[0], TransientError)
    assert errors[-1].count == 2
