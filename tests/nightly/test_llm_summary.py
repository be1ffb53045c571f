import pytest

from lorewell.core.nightly.llm_summary import PROMPT_CHARS
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.errors import LLMReplyError
from lorewell.tasks.nightly.llm_summary import write_gist

from support.fake_llm import FakeLLM

LINES = [
    "2026-03-02 Ana: I moved to Ghent and started at Fernway as a nurse.",
    "2026-03-02 Ana: The night shifts are tiring, but I like the team.",
    "2026-03-02 Ana: My two cats hate the new flat.",
]


def gist(summary, lines=LINES, purpose="session"):
    with FakeLLM([{"summary": summary}]) as server:
        llm = ChatModel(base_url=server.url, model="fake")
        return write_gist(llm, purpose, lines, meter=Meter()), server.chats


@pytest.mark.parametrize("purpose", ["session", "period", "reflection", "profile"])
def test_summary_in_the_models_own_words_is_kept(purpose):
    summary = "In March 2026 Ana moved to Ghent with 2 cats. She finds her night shifts tiring."
    assert gist(summary, purpose=purpose)[0] == summary


@pytest.mark.parametrize(
    ("summary", "cause"),
    [
        (" ", "empty"),
        ("Ana moved to Ghent. " * 100, "too long"),
        ("Ana moved to Oslo and started as a nurse.", "name or a number"),
        ("Marta moved to Ghent and started as a nurse.", "name or a number"),
        ("Ana moved to Ghent with three cats.", "name or a number"),
        ("Ana moved to Ghent in 2019.", "name or a number"),
        ("Ana breeds horses and dreams of sailing around the world.", "not grounded"),
        (f"{LINES[0]} She breeds horses.", "not grounded"),
        ("The user discussed several topics.", "not grounded"),
        ("Ana moved to Ghent. Ana moved to Ghent.", "repeats"),
        ("I moved to Ghent. I like the team.", "first or second person"),
        ("Ana is not a nurse.", "negation"),
    ],
)
def test_summary_that_its_lines_do_not_bear_out_is_refused(summary, cause):
    with pytest.raises(LLMReplyError, match=cause):
        gist(summary)


def test_summary_keeps_a_denial():
    lines = ["Ana: I don't eat meat, and I'm allergic to sesame."]
    kept = "Ana does not eat meat. She is allergic to sesame."
    assert gist(kept, lines)[0] == kept
    with pytest.raises(LLMReplyError, match="negation"):
        gist("Ana eats meat.", lines)


def test_summary_keeps_the_language_of_its_lines():
    lines = ["我对花生过敏。", "我现在住在成都。"]
    assert gist("用户住在成都，对花生过敏。", lines)[0] == "用户住在成都，对花生过敏。"
    with pytest.raises(LLMReplyError):
        gist("The user lives in a city and has an allergy.", lines)


def test_broken_characters_are_cleaned():
    assert gist("Ana moved\u0000 to Ghent. \ud83d")[0] == "Ana moved to Ghent."


def test_prompt_is_bounded_and_spans_all_the_lines():
    lines = [f"Day {day}: Ana swam. " + "It was cold. " * 50 for day in range(1_000)]
    _, (request,) = gist("Ana swam.", lines)
    assert sum(map(len, request.lines)) <= PROMPT_CHARS
    assert (request.lines[0][:6], request.lines[-1][:8]) == ("Day 0:", "Day 999:")


def test_no_lines_cost_no_call():
    assert gist("Anything.", [" "]) == ("", [])
