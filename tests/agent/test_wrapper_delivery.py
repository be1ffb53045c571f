"""The wrapper loses no turn in silence: to an outage, a stream that is left, a fork or an exit."""

import asyncio
import gzip
import subprocess
import sys
from types import SimpleNamespace

import openai
import pytest

from lorewell import InvalidInputError, Lorewell, TransientError
from lorewell.agent import outbox, wrap, wrapper
from lorewell.infra.process_life import PerProcess

from support.broker import wait_until
from support.chatting import assistant, logged, streaming, user
from support.fake_llm import FakeLLM, Reply
from support.servers import served
from support.talk import at

BEES = {"model": "fake", "messages": [user("I keep bees.")]}


@pytest.fixture
def server():
    def reply(request):
        return streaming("Nice", " bees.") if request.body.get("stream") else "Nice bees."

    with FakeLLM(reply) as running:
        yield running


def completions(server, well, kind=openai.OpenAI, **options):
    client = kind(base_url=server.url, api_key="none", max_retries=0)
    return wrap(client, well, user_id="ana", timeout=120, **options).chat.completions


def talk(well):
    return [event["content"] for event in logged(well, "ana")]


class Topic(list):
    """A `publish` that may be down."""

    down = False

    def publish(self, event):
        if self.down:
            raise TransientError("It is down.")
        if "bad" in event["content"]:
            raise InvalidInputError("It is bad.")
        self.append(event["content"])


def test_leaving_the_stream_helper_keeps_the_reply_so_far(server, well):
    with completions(server, well).stream(**BEES) as stream:
        next(event for event in stream if event.type == "content.delta")
    assert talk(well) == ["I keep bees.", "Nice"]


def test_leaving_the_async_stream_helper_keeps_the_reply_so_far(server, well):
    async def main():
        async with completions(server, well, openai.AsyncOpenAI).stream(**BEES) as stream:
            async for event in stream:
                if event.type == "content.delta":
                    break
        assert talk(well) == ["I keep bees.", "Nice"]

    asyncio.run(main())


def test_stream_that_is_dropped_unclosed_keeps_the_reply_so_far(server, home):
    with Lorewell(home, shards=1) as well:
        for chunk in completions(server, well).create(**BEES, stream=True):
            if chunk.choices[0].delta.content:
                break
    with Lorewell(home) as well:
        assert talk(well) == ["I keep bees.", "Nice"]


def test_stream_that_breaks_keeps_the_reply_so_far(well):
    reply = streaming("Nice")
    broken = reply.raw.replace(b"[DONE]", b'{"error": {"message": "Overloaded."}}')
    with FakeLLM([type(reply)(raw=broken)]) as server:
        stream = completions(server, well).create(**BEES, stream=True)
        with pytest.raises(openai.APIError):
            list(stream)
    assert talk(well) == ["I keep bees.", "Nice"]


@pytest.mark.parametrize("stream", [False, True])
def test_raw_responses_keep_the_reply_that_is_parsed(server, well, stream):
    sent, request = Topic(), BEES | {"stream": stream}
    plain = completions(server, well, publish=sent.publish)
    list(plain.with_raw_response.create(**request).parse())
    with plain.with_streaming_response.create(**request) as response:
        list(response.parse())

    async def main():
        awaited = completions(server, well, openai.AsyncOpenAI, publish=sent.publish)
        async with awaited.with_streaming_response.create(**request) as response:
            parsed = await response.parse()
            if stream:
                assert [chunk async for chunk in parsed]

    asyncio.run(main())
    assert sorted(sent) == ["I keep bees."] * 3 + ["Nice bees."] * 3


@pytest.mark.parametrize("stream", [False, True])
def test_raw_responses_keep_the_reply_that_is_read_as_bytes(server, well, stream):
    sent, request = Topic(), BEES | {"stream": stream}
    plain = completions(server, well, publish=sent.publish)
    list(plain.with_raw_response.create(**request).http_response.iter_bytes())
    with plain.with_streaming_response.create(**request) as response:
        list(response.iter_lines())
    with plain.with_streaming_response.create(**request) as response:
        response.read()
        list(response.parse())

    async def main():
        awaited = completions(server, well, openai.AsyncOpenAI, publish=sent.publish)
        async with awaited.with_streaming_response.create(**request) as response:
            assert [chunk async for chunk in response.iter_bytes()]

    asyncio.run(main())
    assert sent == ["I keep bees.", "Nice bees."] * 4


def test_compressed_raw_stream_that_is_left_early_keeps_the_reply_so_far(home):
    cut = streaming("Nice", " bees.").raw.partition(b"bees")[0]
    reply = Reply(raw=gzip.compress(cut), headers={"Content-Encoding": "gzip"})
    with FakeLLM([reply]) as server, Lorewell(home, shards=1) as well:
        raw = completions(server, well).with_streaming_response
        with raw.create(**BEES, stream=True) as response:
            next(response.iter_lines())
    with Lorewell(home) as well:
        assert talk(well) == ["I keep bees.", "Nice"]


def test_held_events_follow_with_no_further_call_and_no_wrapper_left(server, well):
    sent = Topic()
    sent.down = True
    completions(server, well, publish=sent.publish).create(**BEES)
    sent.down = False
    wait_until(lambda: sent == ["I keep bees.", "Nice bees."])


def test_closing_the_client_makes_a_last_try(server, home, monkeypatch):
    with Lorewell(home, shards=1) as well, monkeypatch.context() as patch:
        patch.setattr(well, "ingest", lambda events: 1 / 0)
        completions(server, well).create(**BEES)
    with Lorewell(home) as well:
        assert talk(well) == ["I keep bees.", "Nice bees."]


def test_events_beyond_the_limit_and_after_the_last_try_are_counted(server, home, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_HELD", 3)
    monkeypatch.setattr(outbox, "_backlog", PerProcess(outbox._Backlog))
    monkeypatch.setattr(outbox, "_RETRY_SECONDS", 3_600)
    errors = []

    def lost():
        return [error.count for error in errors if hasattr(error, "count")]

    with Lorewell(home, shards=1) as well:
        monkeypatch.setattr(well, "ingest", lambda events: 1 / 0)
        client = completions(server, well, on_error=errors.append)
        for text in ("a", "b", "c"):
            client.create(model="fake", messages=[user(text)])
        assert lost() == [1, 2]
    assert lost() == [1, 2, 3]


def test_same_words_after_a_fixed_greeting_on_another_day_are_a_new_turn(server, well, monkeypatch):
    client = completions(server, well)
    for day in ("2026-03-02", "2026-04-02"):
        monkeypatch.setattr(wrapper, "datetime", SimpleNamespace(now=lambda _, day=day: at(day)))
        client.create(model="fake", messages=[assistant("How can I help?"), user("I keep bees.")])
    assert talk(well).count("I keep bees.") == 2


def test_refused_event_does_not_take_the_others_with_it(server, well):
    sent, errors = Topic(), []
    client = completions(server, well, publish=sent.publish, on_error=errors.append)
    client.create(model="fake", messages=[user("bad"), user("good")])
    assert (sent, [type(error) for error in errors]) == (
        ["good", "Nice bees."],
        [InvalidInputError],
    )


PRODUCT = """
import os, sys
import openai
from lorewell import Lorewell, LorewellError, connect
from lorewell.agent import wrap

well, llm = connect(sys.argv[1]), openai.OpenAI(base_url=sys.argv[2], api_key="none")
client = wrap(llm, well, user_id="ana", timeout=60)

def say(text, **options):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="fake", messages=messages, **options)
"""


def run_product(code, home, server):
    command = [sys.executable, "-c", PRODUCT + code, home, server.url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_exit_makes_a_last_try_for_held_events_and_open_streams(server, home):
    code = """
stream = say("Streamed.", stream=True)
next(stream), next(stream)
well.ingest = lambda events: 1 / 0
for number in range(8):
    say(f"Held {number}.")
del well.ingest
"""
    run_product(code, home, server)
    with Lorewell(home) as well:
        assert (len(talk(well)), talk(well).count("Nice")) == (18, 1)


def test_wrapper_made_before_a_fork_works_on_connections_of_its_own(server, well, home):
    code = """
say("Parent.")
inherited = well.cluster._connection._http
if os.fork() == 0:
    say("Child.")
    assert well.cluster._connection._http is not inherited
    sys.exit()
assert os.wait()[1] == 0
say("Parent again.")
"""
    with served(well):
        assert "failed" not in run_product(code, home, server).stderr
    assert talk(well)[::2] == ["Parent.", "Child.", "Parent again."]


def test_folder_opened_before_a_fork_is_refused_to_the_child_and_stays_whole(server, home):
    code = """
say("Parent.")
if os.fork() == 0:
    try:
        well.ingest([{"user_id": "ana", "content": "Child."}])
    except LorewellError as error:
        print(error)
    well.close()
    sys.exit()
assert os.wait()[1] == 0
say("Parent again.")
os._exit(0)
"""
    assert "before a fork" in run_product(code, home, server).stdout
    with Lorewell(home) as well:
        assert talk(well)[::2] == ["Parent.", "Parent again."]
