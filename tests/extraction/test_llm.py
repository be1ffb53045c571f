import logging
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from lorewell.infra.llm import openai_server
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.errors import (
    InvalidInputError,
    LLMReplyError,
    LLMUnavailableError,
    TokenCapError,
)

from support.fake_llm import FakeLLM, Reply

SCHEMA = {"type": "object", "properties": {"say": {"type": "string"}}, "required": ["say"]}
OK = {"say": "ok"}
PRIVATE = "I keep ZEBRA-7731."


def model(server, **options):
    return ChatModel(base_url=server.url, model="fake", **{"retry_wait": 0} | options)


def ask(llm, meter=None):
    return llm.ask("Be brief.", PRIVATE, SCHEMA, meter=meter or Meter(), max_tokens=50)


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(openai_server, "time", SimpleNamespace(sleep=slept.append))
    return slept


@pytest.mark.parametrize(
    "outputs",
    [["json_schema"], ["json_schema", "json_object"], ["json_schema", "json_object", "plain"]],
)
def test_output_mode_falls_back_and_is_remembered(outputs):
    with FakeLLM(lambda request: OK if request.output == outputs[-1] else 400) as server:
        llm = model(server)
        assert [ask(llm), ask(llm)] == [OK, OK]
    assert [each.output for each in server.chats] == [*outputs, outputs[-1]]
    assert '"required": ["say"]' in str(server.chats[-1].body).replace("'", '"')


def test_parameters_that_a_reasoning_model_refuses_are_left_out():
    def reasoning_model(request):
        if "max_tokens" in request.body:
            return Reply("Use 'max_completion_tokens' instead.", status=400)
        return Reply("Unsupported 'temperature'.", 400) if "temperature" in request.body else OK

    with FakeLLM(reasoning_model) as server:
        assert ask(model(server)) == OK
    assert server.chats[-1].body["max_completion_tokens"] == 50
    assert server.chats[-1].output == "json_schema"


@pytest.mark.parametrize(
    "unfinished",
    [
        Reply("", reasoning="Let me see"),
        Reply("<think>Let me see"),
        Reply('<think>Fine.</think>{"say'),
        Reply(None),
        Reply('{"say', usage=(100, 2_500)),
    ],
)
def test_model_that_thinks_is_given_room_to_and_keeps_it(unfinished):
    def thinker(request):
        has_room = request.body["max_tokens"] > 2_500
        return OK if has_room else replace(unfinished, finish_reason="length")

    with FakeLLM(thinker) as server:
        llm = model(server)
        assert [ask(llm), ask(llm)] == [OK, OK]
    assert len(server.chats) == 3


def test_room_to_think_gives_way_to_a_long_prompt():
    unfinished = Reply("<think>hm", finish_reason="length")

    def server_with_context(request):
        is_long, has_room = "hat " in request.prompt, request.body["max_tokens"] > 2_500
        if is_long:
            return 413 if has_room else OK
        return OK if has_room else unfinished

    with FakeLLM(server_with_context) as server:
        llm = model(server)
        assert ask(llm) == OK
        assert llm.ask("Be brief.", "hat " * 50, SCHEMA, meter=Meter(), max_tokens=50) == OK


def test_model_that_never_stops_thinking_is_given_up_on():
    endless = Reply('<think>or {"say": "ok"}', finish_reason="length")
    with FakeLLM([endless]) as server, pytest.raises(LLMReplyError, match=r"reasoning.*cut off"):
        ask(model(server))
    assert len(server.chats) <= 4


def with_context(tokens):
    """A server that silently reads no more than its context holds."""

    def answer(request):
        sent = sum(len(message["content"].split()) for message in request.body["messages"])
        return Reply('{"say": "ok"}', usage=(min(sent, tokens), 5))

    return answer


@pytest.mark.parametrize(("context", "sent"), [(2_048, 2_100), (3_000, 9_000)])
def test_prompt_that_the_server_cut_is_a_failure(context, sent):
    with FakeLLM(with_context(context)) as server, pytest.raises(LLMReplyError, match="context"):
        model(server).ask("Be brief.", "hat " * sent, SCHEMA, meter=Meter(), max_tokens=50)


@pytest.mark.parametrize(
    "prompt", ["hat " * 2_046, "extraordinarily " * 1_000], ids=["round", "few"]
)
def test_count_that_only_looks_cut_is_checked_once(prompt):
    with FakeLLM(with_context(8_192)) as server:
        llm = model(server)
        for _ in range(2):
            assert llm.ask("Be brief.", prompt, SCHEMA, meter=Meter(), max_tokens=50) == OK
    assert len(server.chats) == 3


def test_azures_url_keeps_its_query_and_gets_its_key():
    with FakeLLM([OK]) as server:
        url = f"{server.url}?api-version=2024-10-21"
        assert ask(ChatModel(base_url=url, model="fake", api_key="ours")) == OK
    (request,) = server.chats
    assert (request.query, request.headers["api-key"]) == ("api-version=2024-10-21", "ours")


def test_one_refused_prompt_does_not_downgrade_the_next():
    with FakeLLM(lambda request: 400 if request.prompt == PRIVATE else OK) as server:
        llm = model(server)
        with pytest.raises(LLMReplyError, match="this prompt alone"):
            ask(llm)
        llm.ask("Be brief.", "Hello.", SCHEMA, meter=Meter(), max_tokens=50)
    assert server.chats[-1].output == "json_schema"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("", reasoning='{"say": "ok"}'), "only reasoning"),
        (Reply(None), "empty"),
        (Reply(raw=b'{"choices": []}'), "empty"),
        (Reply(refusal=PRIVATE), "refused"),
        (Reply("", finish_reason="content_filter"), "refused"),
        (Reply(f"I will not discuss {PRIVATE}"), "prose"),
        (Reply('{"say": 3}'), "another shape"),
        (Reply('{"a":' * 20_000), "another shape"),
        (Reply('{"say": "o', finish_reason="length"), "cut off"),
        (Reply(f"{PRIVATE} exceeds the maximum context length", status=400), "too long"),
        (Reply(status=413), "too long"),
        (Reply("input is too large to process", status=500), "too long"),
    ],
)
def test_unusable_reply_names_its_cause(reply, cause):
    with FakeLLM([reply]) as server, pytest.raises(LLMReplyError, match=cause):
        ask(model(server))
    assert len(server.chats) == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (401, "API key"),
        (404, "no such model"),
        (Reply("Invalid model name", status=400), "no such model"),
        (400, "HTTP 400"),
        (429, "limiting"),
        (500, "down or busy"),
        (503, "down or busy"),
        (Reply(raw=b"<html>Sign in</html>"), "JSON"),
        (Reply(raw=b'{"error": {"code": 502}}'), "reported an error"),
    ],
)
def test_failing_server_is_unavailable(reply, cause):
    with FakeLLM([reply]) as server, pytest.raises(LLMUnavailableError, match=cause):
        ask(model(server))


def test_stopped_server_is_unavailable():
    with FakeLLM() as server:
        llm = model(server)
    with pytest.raises(LLMUnavailableError, match="cannot be reached"):
        ask(llm)


def test_silent_server_is_unavailable():
    done = threading.Event()
    with FakeLLM(lambda _: done.wait() and OK) as server:
        with pytest.raises(LLMUnavailableError, match="did not answer within"):
            ask(model(server, timeout=0.05, retries=0))
        done.set()


def test_outage_is_waited_out_with_growing_pauses(waits):
    with FakeLLM([503, 502, Reply(status=429, headers={"Retry-After": "30"}), OK]) as server:
        assert ask(model(server, retry_wait=1)) == OK
    assert 0 < waits[0] < waits[1] < waits[2] == 30


@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (503, 4),
        (401, 1),
        (Reply(status=429, headers={"Retry-After": "soon"}), 4),
        (Reply(status=429, headers={"Retry-After": "3600"}), 1),
        (Reply(status=429, headers={"Retry-After": "Fri, 01 Jan 2999 00:00:00 GMT"}), 1),
    ],
)
def test_retries_are_bounded(reply, requests, waits):
    with FakeLLM([reply]) as server, pytest.raises(LLMUnavailableError):
        ask(model(server))
    assert (len(server.chats), len(waits)) == (requests, requests - 1)


def test_server_that_takes_one_request_at_a_time_is_never_sent_two():
    busy = threading.Lock()

    def one_at_a_time(_):
        if not busy.acquire(blocking=False):
            return 503
        threading.Event().wait(0.01)
        busy.release()
        return OK

    with FakeLLM(one_at_a_time) as server, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, [model(server, retries=0)] * 8)) == [OK] * 8


@pytest.mark.parametrize("key", [None, "ours"])
def test_openai_variables_reach_no_server(monkeypatch, key):
    with FakeLLM([OK]) as server, FakeLLM([OK]) as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nApi-Key: ambient")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("http_proxy", other.url)
        ask(model(server, api_key=key))
    (request,) = server.requests
    assert "ambient" not in str(request.headers)
    assert request.headers.get("authorization") == (key and f"Bearer {key}")
    assert other.requests == []


def test_redirect_is_not_followed():
    with FakeLLM([OK]) as other:
        moved = Reply(status=307, headers={"Location": f"{other.url}/chat/completions"})
        with FakeLLM([moved]) as server, pytest.raises(LLMUnavailableError, match="redirects"):
            ask(model(server))
    assert other.requests == []


@pytest.mark.parametrize("status", [200, 400, 401, 413, 500])
def test_no_error_or_log_holds_the_prompt(status, caplog):
    caplog.set_level(logging.DEBUG)
    with (
        FakeLLM([Reply(PRIVATE, status=status)]) as server,
        pytest.raises((LLMReplyError, LLMUnavailableError)) as caught,
    ):
        ask(model(server))
    assert "ZEBRA" not in ("".join(traceback.format_exception(caught.value)) + caplog.text).upper()


@pytest.mark.parametrize("url", ["", "localhost:11434", "http://localhost:port/v1"])
def test_malformed_url_is_refused_at_once(url):
    with pytest.raises(InvalidInputError, match="must look like"):
        ChatModel(base_url=url, model="fake")


def test_meter_counts_failed_replies_and_estimates_missing_usage():
    meter = Meter()
    with FakeLLM([Reply("", usage=(70, 5)), Reply('{"say": "ok"}', usage=None)]) as server:
        with pytest.raises(LLMReplyError):
            ask(model(server), meter)
        assert (meter.calls, meter.prompt_tokens, meter.completion_tokens) == (1, 70, 5)
        ask(model(server), meter)
    assert (meter.calls, meter.prompt_tokens > 70, meter.completion_tokens > 5) == (2, True, True)


def test_call_that_could_pass_the_cap_is_not_made():
    meter = Meter(cap=300)
    with FakeLLM([OK]) as server:
        llm = model(server)
        assert [ask(llm, meter), ask(llm, meter)] == [OK, OK]
        with pytest.raises(TokenCapError, match="LOREWELL_LLM_TOKEN_CAP"):
            ask(llm, meter)
    assert (len(server.chats), meter.tokens) == (2, 240)


def test_calls_under_way_count_against_the_cap():
    meter = Meter(cap=100)
    with meter.reserve(60), pytest.raises(TokenCapError), meter.reserve(60):
        pass


def test_slow_libraries_are_not_imported_until_used():
    code = (
        "import sys, lorewell.infra.embeddings.loading, lorewell.tasks.ingest.llm_facts,"
        " lorewell.tasks.nightly.llm_summary;"
        "assert not {'openai', 'onnxruntime', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
