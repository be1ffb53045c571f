"""A message that is kept verbatim is kept whole, with all that a provider needs back."""

import copy

import pytest
from openai.types.chat import ChatCompletionMessage

from lorewell.context import BudgetError, Compressor

from support.chatting import assistant, user
from support.talk import said

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "weather", "arguments": '{"town": "Porto"}'},
    "extra_content": {"google": {"thought_signature": "c2lnbmVk"}},
}
CALLING = {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "14 C"}
HISTORY = [
    {"role": "system", "content": [{"type": "text", "text": "Be kind.", "cache_control": {}}]},
    user([{"type": "text", "text": "Where is this?"}, IMAGE, {"type": "text", "text": "Rainy?"}]),
    CALLING,
    RESULT,
    {"role": "assistant", "content": "Porto, and wet.", "reasoning_content": "It is 14 C."},
    user([IMAGE]),
]
LOGIN = "postgres://app:FAKE-pw-0000@db.invalid/shop"


def chatter(turns):
    for n in range(turns):
        yield user(f"Shelf {n} holds {n * 7} jars of plum jam, and I really like the look of it.")
        yield assistant(f"Thanks, that is noted. Shelf {n} sounds very full, and quite lovely too.")


def test_prompt_under_budget_returns_the_history_as_it_came(well):
    given = copy.deepcopy(HISTORY)
    assert well.prompt(given, user_id="u1").messages == HISTORY == given


def test_memories_join_a_turn_that_has_parts(well):
    well.ingest([said("2026-03-02", "I live in Porto.")])
    asked = user([IMAGE, {"type": "text", "text": "Is this where I live?"}])
    prompt = well.prompt([*HISTORY[:-1], asked], user_id="u1")
    assert prompt.messages[1:-1] == HISTORY[1:-1]
    assert prompt.messages[-1]["content"][-2:] == asked["content"]
    assert "User lives in Porto." in str(prompt.messages)


def test_latest_turns_stay_whole_while_older_ones_are_compacted(well):
    prompt = well.prompt([*chatter(40), *HISTORY[1:]], user_id="u1", budget=400, recent=5)
    assert prompt.history.segments[0].form == "extract"
    assert (prompt.messages[-5:], prompt.tokens <= 400) == (HISTORY[1:], True)


def test_resumed_session_keeps_them_whole():
    session = Compressor().session()
    session.add(HISTORY).messages[1]["content"].clear()
    assert Compressor().session(state=session.state.model_dump_json()).context.messages == HISTORY


def test_older_call_keeps_its_signature_and_an_older_picture_goes():
    session = Compressor().session(300, recent=1)
    session.add([*HISTORY[1:5], user("Thanks.")])
    asked, calling, _, answer, _ = session.compact().segments
    assert calling.message == CALLING
    assert (asked.form, asked.message) == ("extract", user("Where is this?\nRainy?"))
    assert answer.message == assistant("Porto, and wet.")
    assert "base64" not in session.state.model_dump_json()


def test_message_of_the_openai_package_is_returned_as_it_would_be_sent():
    reply = ChatCompletionMessage.model_validate(CALLING)
    assert Compressor().compress([reply, RESULT]).messages == [CALLING, RESULT]


def test_reasoning_counts_against_the_budget():
    with pytest.raises(BudgetError):
        Compressor().compress([assistant("Yes.") | {"reasoning_content": "Let me see. " * 99}], 50)


def test_secrets_are_masked_in_all_that_is_kept():
    call = CALL | {"function": {"name": "connect", "arguments": LOGIN}}
    calling = CALLING | {"reasoning_content": f"Use {LOGIN}", "tool_calls": [call]}
    session = Compressor().session()
    asked, called = session.add([user([{"type": "text", "text": LOGIN}, IMAGE]), calling]).messages
    assert "FAKE-pw" not in session.state.model_dump_json()
    assert (asked["content"][1], "db.invalid" in asked["content"][0]["text"]) == (IMAGE, True)
    assert called["tool_calls"][0]["extra_content"] == CALL["extra_content"]


def test_fields_that_are_for_lorewell_reach_no_provider():
    event = said("2026-03-02", "Hello.", plan="pro", metadata={"a": 1})
    noted = user("Hello.") | {"id": "m1", "pinned": True, "occurred_at": "2026-03-02T09:00Z"}
    langchain = {"type": "ai", "content": "Hi.", "additional_kwargs": {}}
    messages = Compressor().compress([event, noted, langchain]).messages
    assert messages == [user("Hello."), user("Hello."), assistant("Hi.")]
