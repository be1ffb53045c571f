"""The rolling session: steps, restarts and bounded state."""

import json
import random
import string

import pytest

from lorewell.context import BudgetError, Compressor
from lorewell.core.language.tokens import estimate_tokens
from lorewell.schemas.errors import InvalidInputError, NewerFormatError


def talk(turns):
    """Every turn brings new names, which is the worst case for a session's vocabulary."""
    draw = random.Random(0)
    for at in range(turns):
        a, b, c, d = ("".join(draw.choices(string.ascii_lowercase, k=6)).title() for _ in range(4))
        text = f"Oh, thanks! I met {a} and {b} at the market in {c}. We talked about {d}."
        yield {"event_id": f"e{at}", "speaker": ("Ana", "Bo")[at % 2], "content": text}


def test_prefix_is_unchanged_between_compactions():
    session = Compressor().session(600)
    compactions = 0
    for event in talk(100):
        before, after = session.context, session.add(event)
        assert after.compacted or after.messages[:-1] == before.messages
        assert after.segments[-1].text.endswith(event["content"])
        compactions += after.compacted
    assert 0 < compactions <= 20


def test_resumed_session_goes_on_as_if_never_stopped():
    steady = Compressor().session(150, pinned="Be kind.")
    saved = steady.state.model_dump_json()
    for event in talk(40):
        resumed = Compressor().session(150, state=saved)
        assert resumed.add(event) == steady.add(event)
        saved = resumed.state.model_dump_json()
    assert resumed.state.received == 40
    assert resumed.context.messages[0] == {"role": "system", "content": "Be kind."}


def test_resuming_with_a_smaller_budget_compacts():
    session = Compressor().session(500)
    session.add(talk(15))
    assert 0 < Compressor().session(100, state=session.state).context.tokens <= 100


def test_state_and_work_stop_growing():
    counted = []

    def counter(text):
        counted.append(len(text))
        return estimate_tokens(text)

    session, events = Compressor(counter).session(200), list(talk(1_000))
    sizes, work = [], []
    for start in range(0, len(events), 250):
        counted.clear()
        for at in range(start, start + 250, 10):
            session.add(events[at : at + 10])
        sizes.append(len(session.state.model_dump_json()))
        work.append(sum(counted))
    assert sizes[-1] < 1.1 * sizes[1]
    assert work[-1] < 1.2 * work[1]


def test_early_fact_outlasts_many_compactions():
    session = Compressor().session(150)
    session.add({"content": "I'm allergic to sesame."})
    for _ in range(100):
        session.add({"content": "Thanks so much, that sounds really great to me!"})
    assert "allergic to sesame" in session.context.segments[0].text


def test_refused_turn_changes_nothing():
    session = Compressor().session(100)
    session.add(talk(6))
    before = session.state.model_dump_json()
    with pytest.raises(BudgetError):
        session.add({"content": "word " * 200})
    with pytest.raises(InvalidInputError):
        session.add([{"content": "fine"}, {"content": 7}])
    assert session.state.model_dump_json() == before


def test_call_is_held_until_its_result_comes():
    session = Compressor().session(60, recent=0)
    call = {"id": "c1", "function": {"name": "weather", "arguments": "{}"}}
    session.add([*talk(10), {"role": "assistant", "tool_calls": [call]}])
    session.compact(10)
    result = {"role": "tool", "tool_call_id": "c1", "content": "14"}
    *_, asked, answered = session.add(result).messages
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]


def test_compacting_on_demand_follows_the_query():
    session = Compressor().session(500, recent=0)
    session.add([{"content": "My brother repairs bicycles."}, *talk(10)])
    assert "bicycles" in session.compact(10, "bicycle repair").segments[0].text


def test_unreadable_state_is_refused():
    with pytest.raises(InvalidInputError, match="not a session's state"):
        Compressor().session(state='{"turns": [')
    with pytest.raises(NewerFormatError):
        Compressor().session(state=json.dumps({"version": 2}))
