"""Arrival order, batch size, replay and the timing of nightly runs do not change the outcome."""

import tempfile
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell import Lorewell
from lorewell.infra.gates import Gates

from support.talk import at, said, state

LINES = [
    "I live in Porto.",
    "I've moved to Ghent.",
    "I used to live in Porto.",
    "I've never lived in Ghent.",
    "I love olives.",
    "I can't stand olives any more.",
    "I own a bike.",
    "I own a bicycle.",
    "I sold my bike.",
    "My car is a Saab.",
    "I drive a Volvo now.",
    "I sold my car.",
    "I'm staying at a hotel until Friday.",
    "My brother works at Fernway.",
    "ok thanks",
]
# Few times, so that ties are common.
TIMES = ["2025-01-10T12:00Z", "2025-01-10T12:05Z", "2025-09-01T12:00Z", "2026-02-01T12:00+09:00"]
NOW = at("2026-03-01")

histories = st.lists(
    st.builds(said, st.sampled_from(TIMES), st.sampled_from(LINES)),
    min_size=2,
    max_size=9,
    unique_by=lambda event: event["event_id"],
)


@pytest.fixture(autouse=True)
def _no_data_docs(monkeypatch):
    """Rendering them is most of a small night's cost, and no part of the state."""
    monkeypatch.setattr(Gates, "write_docs", lambda _: "")


@contextmanager
def fresh():
    with tempfile.TemporaryDirectory() as folder, Lorewell(folder, shards=1) as well:
        yield well


def outcome(well):
    found = well.recall("where do I live?", user_id="u1", as_of=NOW, k=20)
    return state(well), found.items


def deliveries(data, events):
    """All the events in some order, some of them twice, in batches of any size."""
    repeats = data.draw(st.lists(st.sampled_from(events), max_size=3))
    queue = data.draw(st.permutations(events + repeats))
    while queue:
        size = data.draw(st.integers(1, len(queue)))
        yield queue[:size]
        queue = queue[size:]


@settings(max_examples=40)
@given(histories, st.data())
def test_any_delivery_gives_the_same_facts(events, data):
    with fresh() as orderly, fresh() as disturbed:
        orderly.ingest(events)
        accepted = sum(disturbed.ingest(batch).accepted for batch in deliveries(data, events))
        assert accepted == len(events)
        assert outcome(disturbed) == outcome(orderly)


@settings(max_examples=12)
@given(histories, st.data())
def test_nights_between_deliveries_change_nothing_in_the_end(events, data):
    with fresh() as orderly, fresh() as disturbed:
        orderly.ingest(events)
        assert orderly.nightly(NOW).held == ()
        for batch in deliveries(data, events):
            disturbed.ingest(batch)
            if data.draw(st.booleans()):
                disturbed.nightly(NOW)
        disturbed.nightly(NOW)
        assert outcome(disturbed) == outcome(orderly)
