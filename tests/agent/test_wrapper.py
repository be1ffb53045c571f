import asyncio
import copy
import threading

import openai
import pytest
from pydantic import BaseModel

from lorewell import InvalidInputError, Lorewell, TransientError
from lorewell.agent import Agent, EventsLostError, wrap
from lorewell.agent.transcript import Openings, Transcript
from lorewell.client import AsyncLorewell
from lorewell.core.prompt.block_tags import OPEN

from support.chatting import assistant, calling, introduce, logged, nobody_there, streaming, user
from support.fake_llm import FakeLLM
from support.servers import over_http
from support.talk import about, at, only

BEES = [user("I keep bees.")]


@pytest.fixture
def server():
    def reply(request):
        return streaming("Nice", " bees.") if request.body.get("stream") else "Nice bees."

    with FakeLLM(reply) as running:
        yield running


def wrapped(server, well, kind=openai.OpenAI, **options):
    client = kind(base_url=server.url, api_key="none", max_retries=0)
    return wrap(client, well, **{"user_id": "ana", "timeout": 120, **options})


def ask(client, messages, **options):
    return client.chat.completions.create(model="fake", messages=messages, **options)


def talk(well, user_id="ana"):
    return [event["content"] for event in logged(well, user_id)]


@pytest.mark.parametrize("stream", [False, True])
def test_feedback_can_be_aimed_at_the_completion(server, well, stream):
    answer = ask(wrapped(server, well), BEES, stream=stream)
    target = [*answer][0].id if stream else answer.id  # noqa: RUF015
    well.ingest([{"kind": "feedback", "user_id": "ana", "target": target, "signal": "dislike"}])
    assert well.flywheel().measures[-1].agent.approval_with_memory == 0


def test_call_gets_memories_and_leaves_events(server, well):
    introduce(well)
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [user([{"type": "text", "text": "Where is the spare key of the shed?"}, picture])]
    untouched = copy.deepcopy(messages)
    client = wrapped(server, well, session_id="s1", agent_id="pip")

    assert isinstance(client, openai.OpenAI)
    assert ask(client, messages, temperature=0.5).choices[0].message.content == "Nice bees."
    sent = server.chats[0].body
    system, turn = sent["messages"]
    assert "sesame" in system["content"]
    assert "flowerpot" in turn["content"][0]["text"]
    assert (turn["content"][1:], sent["temperature"]) == (messages[0]["content"], 0.5)
    assert messages == untouched

    asked, answered = logged(well)[-2:]
    assert (asked["content"], asked["session_id"]) == ("Where is the spare key of the shed?", "s1")
    assert (answered["reply_to"], answered["agent_id"]) == (asked["event_id"], "pip")
    assert answered["recall_id"]


def test_history_is_published_once_though_every_call_repeats_it(server, well):
    sent = []
    client = wrapped(server, well, publish=sent.append)
    history = []
    for text in ("I keep bees.", "yes", "yes", "yes"):
        history.append(user(text))
        # Products trim the history, and append the SDK's own message objects to it.
        history.append(ask(client, iter(history[-5:])).choices[0].message)
    assert [it["content"] for it in sent if it["role"] == "user"] == ["I keep bees.", *["yes"] * 3]
    assert len({event["event_id"] for event in sent}) == 8
    assert talk(well) == []


def test_retry_from_another_process_adds_nothing(server, well):
    for minute in range(2):
        clock = {"role": "system", "content": f"It is 09:0{minute}."}
        ask(wrapped(server, well, session_id="s1"), [clock, *BEES])
    assert talk(well) == ["I keep bees.", "Nice bees."]
    assert well.dead_letters() == []


def test_same_opening_words_at_another_hour_are_a_new_turn():
    def event_id(when):
        return only(Transcript(BEES, {"user_id": "ana"}, at(when), Openings()).asked)["event_id"]

    assert event_id("2026-03-02T09:00") == event_id("2026-03-02T09:01")
    assert event_id("2026-03-02T09:00") != event_id("2026-03-03T09:00")


def test_opening_words_that_are_said_again_after_others_are_no_retry(server, well):
    client = wrapped(server, well, session_id="s1")
    for town in ("Porto", "Ghent", "Porto", "Porto"):
        ask(client, [user(f"I live in {town}.")])
    assert [only(well.facts(user_id="ana")).object, len(talk(well))] == ["Porto", 6]


def test_tool_round_trip_publishes_the_question_and_the_answer(well):
    with FakeLLM([calling(("weather", {})), "Wet."]) as server:
        client, history = wrapped(server, well, session_id="s1"), [user("Rain?")]
        history.append(ask(client, history).choices[0].message)
        ask(client, [*history, {"role": "tool", "tool_call_id": "c0", "content": "14 C"}])
    asked, answered = logged(well)
    assert (asked["content"], answered["content"]) == ("Rain?", "Wet.")
    assert answered["reply_to"] == asked["event_id"]


def test_each_call_may_name_its_user(server, well):
    errors = []
    client = wrapped(server, well, user_id=None, on_error=errors.append)
    ask(client, BEES, user="ana")
    ask(client, [user("What do I keep?")], safety_identifier="bo")
    ask(client, [user("What do I keep?")])
    assert about("bees", well, "ana")
    assert talk(well, "bo")[0] == "What do I keep?"
    assert not any("bees" in str(request.body) for request in server.chats[1:])
    assert [type(error) for error in errors] == [InvalidInputError]


def test_other_ways_into_the_sdk_remember_and_the_original_does_not(well):
    class Count(BaseModel):
        hives: int

    with FakeLLM(lambda it: streaming("2") if it.body.get("stream") else {"hives": 2}) as server:
        plain = openai.OpenAI(base_url=server.url, api_key="none")
        client = wrap(wrap(plain, well, user_id="bo"), well, user_id="ana", timeout=120)
        completions = client.with_options(timeout=60).chat.completions
        parsed = completions.parse(model="fake", messages=[user("a")], response_format=Count)
        raw = completions.with_raw_response.create(model="fake", messages=[user("b")])
        with completions.stream(model="fake", messages=[user("c")]) as stream:
            assert stream.get_final_completion().choices[0].message.content == "2"
        ask(plain, [user("d")])
    assert parsed.choices[0].message.parsed.hives == 2
    assert raw.parse().choices[0].message.content == '{"hives": 2}'
    assert talk(well) == ["a", '{"hives": 2}', "b", '{"hives": 2}', "c", "2"]
    assert talk(well, "bo") == []


def test_stream_passes_through_and_is_published_as_far_as_it_was_read(server, well):
    client = wrapped(server, well)
    with ask(client, BEES, stream=True) as stream:
        assert len(list(stream)) == 4
        assert stream.response.status_code == 200
    with ask(client, [user("And hens.")], stream=True) as stream:
        next(stream), next(stream)
    assert talk(well) == ["I keep bees.", "Nice bees.", "And hens.", "Nice"]


def test_async_client_remembers_whole_and_streamed_calls(server, home):
    async def main():
        async with AsyncLorewell(home, shards=1) as well:
            client = wrapped(server, well, openai.AsyncOpenAI)
            await ask(client, BEES)
            async with await ask(client, [user("What do I keep?")], stream=True) as stream:
                assert len([chunk async for chunk in stream]) == 4
            async with client.chat.completions.stream(model="fake", messages=[user("ok")]) as it:
                await it.until_done()
            await client.close()

    asyncio.run(main())
    assert OPEN in server.chats[1].prompt
    with Lorewell(home) as well:
        assert talk(well)[::2] == ["I keep bees.", "What do I keep?", "ok"]
        assert talk(well)[1::2] == ["Nice bees."] * 3


@pytest.mark.parametrize("stream", [False, True])
def test_chat_goes_on_when_memory_is_down(server, caplog, stream):
    errors = []

    def on_error(error):
        errors.append(error)
        raise RuntimeError("I keep bees.")

    with nobody_there() as url, Lorewell(url) as away:
        reply = ask(wrapped(server, away, on_error=on_error), BEES, stream=stream)
        assert list(reply) if stream else reply.choices
    assert server.chats[0].body["messages"] == BEES
    *outage, loss = errors
    assert len(outage) >= 2
    assert all(isinstance(error, TransientError) for error in outage)
    assert (type(loss), loss.count) == (EventsLostError, 2)
    assert "Recall failed" in caplog.text
    assert "Publishing failed" in caplog.text
    assert "bees" not in caplog.text


def test_events_held_back_by_an_outage_follow_with_the_next_call(server, well, monkeypatch):
    client = wrapped(server, well)
    with monkeypatch.context() as patch:
        patch.setattr(well, "ingest", lambda events: 1 / 0)
        ask(client, BEES)
    ask(client, [*BEES, assistant("Nice bees."), user("ok")])
    assert talk(well) == ["I keep bees.", "Nice bees.", "ok", "Nice bees."]


def test_store_that_hangs_is_waited_for_once(server, well, monkeypatch):
    released, calls, errors = threading.Event(), [], []
    monkeypatch.setattr(
        well, "briefing", lambda *_, **__: (calls.append(1), released.wait(), 1 / 0)
    )
    client = wrapped(server, well, timeout=0.2, on_error=errors.append)
    try:
        assert all(ask(client, BEES).choices for _ in range(3))
        assert len(calls) <= 1
        assert [type(error) for error in errors] == [TransientError] * 6
    finally:
        released.set()


def test_error_of_the_llm_is_the_products_own_and_publishes_nothing(well):
    with FakeLLM([429]) as server, pytest.raises(openai.RateLimitError):
        ask(wrapped(server, well), BEES)
    assert talk(well) == []


def test_memories_keep_to_their_budget(server, well):
    introduce(well)
    ask(wrapped(server, well, budget=120), [user("shed")])
    sent = [well.count_tokens(it["content"]) for it in server.chats[0].body["messages"]]
    assert 1 < sum(sent) <= 121


def test_only_an_openai_client_is_wrapped(well):
    with pytest.raises(InvalidInputError):
        wrap(object(), well, user_id="ana")


def test_wrapper_and_agent_work_through_a_server(server, well):
    with over_http(well) as remote:
        ask(wrapped(server, remote), BEES)
        with Agent(remote, user_id="ana", llm_url=server.url, llm_model="fake") as agent:
            assert agent.say("What do I keep?").answer == "Nice bees."
    assert "User: I keep bees." in str(server.chats[1].body["messages"])
    assert len(talk(well)) == 4
