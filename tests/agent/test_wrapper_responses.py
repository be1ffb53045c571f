"""`wrap` on the Responses API."""

import asyncio
import copy
from itertools import count

import openai
import pytest
from pydantic import BaseModel

from lorewell import InvalidInputError, Lorewell
from lorewell.agent import wrap, wrapper
from lorewell.agent.held_turns import HeldTurns
from lorewell.core.prompt.block_tags import OPEN
from lorewell.infra.process_life import PerProcess

from support.chatting import assistant, introduce, logged, nobody_there, responding, user
from support.examples import assert_remembers, run_example
from support.fake_llm import FakeLLM

KEY = "Where is the spare key of the shed?"
CALL = {"type": "function_call", "id": "f0", "call_id": "c0", "name": "look", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "c0", "output": "I live in Oslo."}
THOUGHT = {"type": "reasoning", "id": "t0", "summary": [], "content": [{"text": "Hm."}]}


@pytest.fixture(autouse=True)
def another_process(monkeypatch):
    def forget():
        monkeypatch.setattr(wrapper, "_held", PerProcess(HeldTurns))

    forget()
    return forget


@pytest.fixture
def server():
    numbers = count(1)

    def reply(request):
        return responding(f"r{next(numbers)}", "Nice bees.", stream=request.body.get("stream"))

    with FakeLLM(reply) as running:
        yield running


def wrapped(server, well, kind=openai.OpenAI, **options):
    client = kind(base_url=server.url, api_key="none", max_retries=0)
    return wrap(client, well, **{"user_id": "ana", "timeout": 120, **options})


def ask(client, given, **options):
    return client.responses.create(model="fake", input=given, **options)


def talk(well):
    return [event["content"] for event in logged(well)]


def test_example(home, monkeypatch):
    requests = run_example("responses_chat.py", monkeypatch, responding("r1", "Noted."))
    assert_remembers("responses_chat.py", requests)


def test_memories_stay_out_of_an_input_that_the_provider_carries_on(server, well):
    introduce(well)
    client = wrapped(server, well)
    first = ask(client, KEY, instructions="Be kind.")
    echoed = server.chats[0].body["instructions"]
    ask(client, [user(KEY)], previous_response_id=first.id, instructions=echoed)
    for request, given in zip(server.chats, (KEY, [user(KEY)]), strict=True):
        assert request.body["input"] == given
        told = request.body["instructions"]
        assert told.startswith("Be kind.")
        assert (told.count(OPEN), "sesame" in told, "flowerpot" in told) == (2, True, True)


@pytest.mark.parametrize(
    ("history", "options"), [([], {"store": False}), ([user("Hi"), assistant("Hello")], {})]
)
def test_input_that_is_not_carried_on_gets_this_turns_block_last(server, well, history, options):
    introduce(well)
    picture = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    given = [*history, user([{"type": "input_text", "text": KEY}, picture])]
    untouched = copy.deepcopy(given)
    ask(wrapped(server, well), iter(given), **options)
    sent = server.chats[0].body
    assert "sesame" in sent["instructions"]
    assert "flowerpot" not in sent["instructions"]
    block, *own = sent["input"][-1]["content"]
    assert (block["type"], own) == ("input_text", given[-1]["content"])
    assert "flowerpot" in block["text"]
    assert (sent["input"][:-1], given) == (history, untouched)
    assert talk(well)[-2:] == [KEY, "Nice bees."]


def test_same_words_later_in_a_chain_are_new_and_a_retry_is_not(server, well, another_process):
    last = ask(wrapped(server, well), "I keep bees.").id
    for _ in range(2):
        another_process()
        follows, last = last, ask(wrapped(server, well), "yes", previous_response_id=last).id
    another_process()
    ask(wrapped(server, well), "yes", previous_response_id=follows)
    assert talk(well)[::2] == ["I keep bees.", "yes", "yes"]
    assert (len(talk(well)), well.dead_letters()) == (6, [])


def test_conversation_of_the_providers_is_a_session(server, well):
    for conversation in ("conv_1", {"id": "conv_1"}):
        ask(wrapped(server, well), "yes", conversation=conversation)
    assert talk(well) == ["yes", "Nice bees."] * 2
    assert {event["session_id"] for event in logged(well)} == {"conv_1"}


@pytest.mark.parametrize("chained", [False, True])
def test_answer_after_a_tool_has_the_questions_memories_and_replies_to_it(well, chained):
    introduce(well)
    with FakeLLM([responding("r1", THOUGHT, CALL), responding("r2", "Outside.")]) as server:
        first = ask(wrapped(server, well, session_id="s1"), KEY)
        link = {"previous_response_id": first.id} if chained else {}
        history = [] if chained else [user(KEY), *first.output]
        ask(wrapped(server, well, session_id="s1"), [*history, RESULT], **link)
    sent = server.chats[1].body
    assert "flowerpot" in str(sent)
    assert sent["input"][-3:] == ([RESULT] if chained else [THOUGHT, CALL, RESULT])
    asked, answered = logged(well)[4:]
    assert (asked["content"], answered["content"]) == (KEY, "Outside.")
    assert answered["reply_to"] == asked["event_id"]


def test_chain_of_another_user_lends_no_words(server, well):
    introduce(well)
    first = ask(wrapped(server, well, user_id="bo"), KEY)
    ask(wrapped(server, well), [RESULT], previous_response_id=first.id)
    assert logged(well)[-1].get("reply_to") is None


@pytest.mark.parametrize("stream", [False, True])
def test_reply_is_its_messages_and_takes_feedback_by_its_id(well, stream):
    with FakeLLM([responding("r7", THOUGHT, "One moment.", "Nice bees.", stream=stream)]) as server:
        assert list(ask(wrapped(server, well), "I keep bees.", stream=stream))
    assert talk(well) == ["I keep bees.", "One moment.\n\nNice bees."]
    well.ingest([{"kind": "feedback", "user_id": "ana", "target": "r7", "signal": "dislike"}])
    assert well.flywheel().measures[-1].agent.approval_with_memory == 0


def test_stream_is_published_as_far_as_it_was_read(server, well):
    with wrapped(server, well).responses.stream(model="fake", input="I keep bees.") as stream:
        next(event for event in stream if event.type == "response.output_text.delta")
    assert talk(well) == ["I keep bees.", "Nice"]


def test_other_ways_into_the_sdk_remember(well):
    class Count(BaseModel):
        hives: int

    two = '{"hives": 2}'
    with FakeLLM(lambda it: responding("r1", two, stream=it.body.get("stream"))) as server:
        responses = wrapped(server, well).with_options(timeout=60).responses
        assert responses.parse(model="fake", input="a", text_format=Count).output_parsed.hives == 2
        assert responses.with_raw_response.create(model="fake", input="b").parse().id == "r1"
        with responses.stream(model="fake", input="c") as stream:
            assert stream.get_final_response().output_text == two
        for text, streams in (("d", False), ("e", True)):
            unread = responses.with_streaming_response
            with unread.create(model="fake", input=text, stream=streams) as raw:
                assert b"hives" in raw.read()
    assert talk(well) == [said for text in "abcde" for said in (text, two)]


def test_async_client_remembers_whole_and_streamed_calls(server, well):
    async def main():
        async with wrapped(server, well, openai.AsyncOpenAI) as client:
            first = await ask(client, "I keep bees.")
            async for _ in await ask(client, "ok", previous_response_id=first.id, stream=True):
                pass
            async with client.responses.stream(model="fake", input="What do I keep?") as stream:
                await stream.until_done()

    asyncio.run(main())
    assert "User: I keep bees." in server.chats[2].body["instructions"]
    assert talk(well)[::2] == ["I keep bees.", "ok", "What do I keep?"]
    assert talk(well)[1::2] == ["Nice bees."] * 3


def test_call_is_sent_as_it_is_when_memory_is_down_or_cannot_read_it(server, well):
    errors = []
    with nobody_there() as url, Lorewell(url) as away:
        assert ask(wrapped(server, away), iter([user("Hi")])).output_text == "Nice bees."
    ask(wrapped(server, well, on_error=errors.append), [user(7)])
    sent = [request.body for request in server.chats]
    assert sent == [{"model": "fake", "input": [user(content)]} for content in ("Hi", 7)]
    assert [type(error) for error in errors] == [InvalidInputError]
