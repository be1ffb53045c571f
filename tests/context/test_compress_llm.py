"""Refilling with an LLM, against a scripted server."""

import json
import threading
from contextlib import closing, contextmanager

import pytest

from lorewell.context import Compressor
from lorewell.context.compression.faithfulness import fault
from lorewell.core.language.tokens import estimate_tokens
from lorewell.infra.llm.json_model import ChatModel

from support.fake_llm import FakeLLM

STORY = (
    "Oh wow, thanks for asking! After a lot of thought I finally moved to Ghent with my sister Ines"
    " and her 2 cats. It has all been so very nice, you know."
)
TURN = {"event_id": "e1", "speaker": "Ana", "content": STORY}
GOOD = "Moved to Ghent with sister Ines and her 2 cats."


def passages(request):
    return json.loads(request.prompt)["passages"]


def writing(text):
    """A model that rewrites every passage as `text`, or by that function of it."""

    def answer(request):
        write = text if callable(text) else lambda _: text
        return {"rewrites": [{"id": it["id"], "text": write(it)} for it in passages(request)]}

    return answer


@contextmanager
def compressor(replies, count=estimate_tokens, **options):
    with FakeLLM(replies) as server:
        llms = [ChatModel(base_url=server.url, model="fake", retries=0) for _ in range(2)]
        with closing(llms[0]), closing(llms[1]):
            yield Compressor(count, llms, **options), server


def stories(turns):
    text = (
        "Oh wow, thanks! I planted {0} rows of garlic behind barn {0} in Ghent. So nice, you know."
    )
    return [{"content": text.format(100 + at)} for at in range(turns)]


def test_faithful_rewrite_replaces_the_extract():
    with compressor(writing(GOOD)) as (shrink, server):
        short = shrink.compress([TURN], 24, recent=0)
    assert [(it.text, it.form, it.sources) for it in short.segments] == [
        (f"Ana: {GOOD}", "rewrite", ("e1",))
    ]
    assert not short.fallbacks
    assert passages(server.chats[0])[0]["text"] == STORY


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        (writing(STORY), "too long"),
        (writing("Moved to Oslo with sister Ines."), "a name or a number"),
        (writing("Marta moved to Ghent with Ines."), "a name or a number"),
        (writing("Moved to Ghent with Ines and 3 cats."), "a name or a number"),
        (writing("I never moved to Ghent with my sister Ines."), "negation"),
        (writing("I sell vintage guitars online."), "not grounded"),
        (writing("Thanks for asking."), "leaves out"),
        (writing(""), "missing or empty"),
        ([{"rewrites": [7, None, {"id": [0], "text": GOOD}, {"id": 9, "text": GOOD}]}], "missing"),
        (["I cannot help with that."], "refusal"),
        ([503], "LLM server"),
    ],
)
def test_bad_rewrite_falls_back_to_the_extract_and_says_why(replies, reason):
    with compressor(replies) as (shrink, _):
        short = shrink.compress([TURN], 24, recent=0)
    assert short.segments == Compressor().compress([TURN], 24, recent=0).segments
    (fallback,) = short.fallbacks
    assert fallback.sources == ("e1",)
    assert reason in fallback.reason


@pytest.mark.parametrize(
    ("rewrite", "passage", "extract"),
    [
        ("I eat prawns.", "I don't eat prawns.", "I don't eat prawns"),
        ("I love figs and prawns.", "I love figs. I can't eat prawns.", "I love figs"),
        ("我能吃虾", "我不能吃虾。", "我不能吃虾"),
    ],
)
def test_rewrite_cannot_drop_a_negation(rewrite, passage, extract):
    assert fault(rewrite, passage, extract) == "drops or adds a negation"


def test_calls_run_in_parallel():
    both = threading.Barrier(2, timeout=20)

    def answer(request):
        both.wait()
        return writing(lambda passage: passage["keep"])(request)

    with compressor(answer) as (shrink, server):
        short = shrink.compress(stories(12), 150, recent=0)
    assert len(server.chats) == 2
    assert [segment.form for segment in short.segments] == ["rewrite"] * 12


def test_secrets_never_reach_the_llm():
    login = "The shop's login is postgres://app:FAKE-pw-0000@db.invalid/shop as of Monday."
    with compressor(writing(GOOD), mask_secrets=False) as (shrink, server):
        shrink.compress([{"content": f"{login} {STORY}"}], 60, recent=0)
    assert "db.invalid" in server.chats[0].prompt
    assert "FAKE-pw" not in server.chats[0].prompt


def test_spending_cap_falls_back_without_a_call():
    with compressor(writing(GOOD), llm_token_cap=10) as (shrink, server):
        short = shrink.compress([TURN], 24, recent=0)
    assert not server.chats
    assert "cap" in short.fallbacks[0].reason


def test_rewrites_that_fit_alone_but_not_together_are_given_up():
    def count(text):
        return estimate_tokens(text) + 500 * (text.count("GARLIC") > 1)

    shout = writing(lambda passage: passage["keep"].replace("garlic", "GARLIC"))
    with compressor(shout, count) as (shrink, _):
        short = shrink.compress(stories(4), 56, recent=0)
    assert short.tokens <= 56
    assert "over its budget" in short.fallbacks[0].reason


def test_session_pays_once_and_never_rewrites_a_rewrite():
    with compressor(writing(GOOD)) as (shrink, server):
        session = shrink.session(24, recent=0, fill=1)
        session.add(TURN)
        session = shrink.session(24, recent=0, fill=1, state=session.state.model_dump_json())
        assert session.compact().segments[0].form == "rewrite"
        assert len(server.chats) == 1
        session.compact(17)
    assert "After a lot of thought" in passages(server.chats[1])[0]["text"]
    assert GOOD not in server.chats[1].prompt
