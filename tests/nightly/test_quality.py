"""Each expectation can fail, blames the right rows, and shows nothing private."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from lorewell import Lorewell
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import ChangeSet, Records
from lorewell.tasks.nightly import run as nightly

from support.talk import BagEncoder, at, only, said

# For each table: a row that passes, and a change to it that fails each expectation, in order.
TABLES = {
    "events": (
        {"event": 1, "masked": True, "days_ahead": 1},
        [{"user": "repeats"}, {"masked": False}, {"days_ahead": 2}],
    ),
    "memories": (
        {"text_length": 1, "masked": True, "importance": 0, "emotion_entropy": 1, "confidence": 1}
        | {"first_seen": 0, "last_confirmed": 0, "valid_from": 0, "valid_to": None},
        [
            {"text_length": 0},
            {"masked": False},
            {"importance": -1},
            {"emotion_entropy": 2},
            {"confidence": 2},
            {"last_confirmed": -1},
            {"valid_to": -1},
        ],
    ),
    "memories.drift": ({"length_ratio": 1}, [{"length_ratio": 9}]),
    "store.sources": ({"cited": 2, "logged": 2}, [{"cited": 0, "logged": 0}, {"logged": 1}]),
    "store.slots": ({"slot": 1}, [{"user": "repeats"}]),
    "store.index": ({"in_table": True, "in_index": True}, [{"in_table": False}]),
    "store.retired": ({"retired": 19, "retired_share": 1}, [{"retired": 20}]),
    "examples": (
        {"shortest": 1, "length": 60_000, "masked": True}
        | {"chosen": "a", "rejected": "b", "last_role": "user"},
        [
            {"shortest": 0},
            {"length": 60_001},
            {"masked": False},
            {"rejected": "a"},
            {"last_role": "tool"},
        ],
    ),
}
NIGHT = at("2026-03-17")


@pytest.fixture
def gates(tmp_path):
    from lorewell.infra.gates import Gates

    return Gates(tmp_path)


@pytest.fixture
def well(home):
    with Lorewell(home, shards=1, encoder=BagEncoder()) as opened:
        yield opened


def failures(gates, table, rows):
    results = gates.validate(table, pl.DataFrame(rows))
    return [(result.check, result.failures, users) for result, users in results if users]


@pytest.mark.parametrize("table", TABLES)
def test_each_expectation_can_fail(gates, table):
    from lorewell.schemas.expectations import suites

    assert suites().keys() == TABLES.keys()
    good, changes = TABLES[table]
    passing = [{"user": user, **good} for user in ("a", "b")]
    assert failures(gates, table, passing) == []
    for expectation, change in zip(suites()[table], changes, strict=True):
        # More rows than the 200 at which Great Expectations cuts some of its lists.
        bad = [{"user": f"bad {n}", **good, **change} for n in range(300)]
        blamed = passing + bad if table == "memories.drift" else bad
        assert failures(gates, table, passing + bad) == [
            (expectation.description, len(blamed), {row["user"] for row in blamed})
        ]


def test_check_that_cannot_run_fails_every_row(gates):
    assert only(failures(gates, "store.slots", [{"user": "a"}, {"user": "b"}]))[2] == {"a", "b"}


def test_score_that_is_not_a_number_holds_its_user_back(well, monkeypatch):
    def spoil(_, user_run):
        fact = only(user_run.draft.facts)
        user_run.draft.memories[fact.id] = fact.model_copy(update={"confidence": float("nan")})

    well.ingest([said("2026-03-01", "I live in Ghent.")])
    monkeypatch.setattr(nightly, "STEPS", (spoil,))
    assert "from 0 to 1" in only(well.nightly(NIGHT).held).cause


def test_failures_leave_no_text_or_raw_id_in_data_docs(well, monkeypatch):
    well.ingest([said("2026-03-01", "I live in Porto.", user_id="zebulon", event_id="order-77")])
    well.nightly(NIGHT)
    monkeypatch.setattr("lorewell.core.memory.timeline.contradict", lambda *_: False)
    well.ingest([said("2026-03-02", "I live in Oslo.", user_id="zebulon")])
    user = well._services.store.user(Scope(user_id="zebulon"))
    copy = Records(events=tuple(user.events(["order-77"])))
    user.apply(replace(ChangeSet(user.user_state()), records=copy))
    report = well.nightly(NIGHT)
    assert {gate.check: gate.failures for gate in report.gates if gate.failures} == {
        "Each event is logged once": 2,
        "One value is current where only one can hold": 2,
    }
    pages = " ".join(p.read_text() for p in Path(report.data_docs).parent.rglob("*.html"))
    assert "Each event is logged once" in pages
    slots = [claim.slot for claim in user.ledger().claims]
    assert [it for it in ("Porto", "Oslo", "zebulon", "order-77", *slots) if it in pages] == []


def test_drift_in_the_length_of_messages_only_warns(well):
    def drift_after(day, text, times=20):
        well.ingest(said(day, f"{text} {number}") for number in range(times))
        report = well.nightly(NIGHT)
        assert report.held == ()
        return [gate.failures for gate in report.gates if "as long as" in gate.check]

    usual = "The parcel for the shop on the corner goes on shelf"
    assert drift_after("2026-03-01", usual) == []
    assert drift_after("2026-03-02", usual) == [0]
    assert drift_after("2026-03-03", "The par", times=5) == []
    assert drift_after("2026-03-04", "The par") == [20]
