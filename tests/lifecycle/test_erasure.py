"""Erasure: at once, complete, down to the bytes, and for good."""

import io
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from lorewell import InvalidInputError, Lorewell, NotFoundError
from lorewell.cli import app
from lorewell.tasks.nightly import run as nightly

from support.disk import on_disk, uncompressed  # noqa: F401
from support.fake_llm import FakeLLM, fact, facts
from support.talk import BagEncoder, about, at, only, said, state, texts

pytestmark = [pytest.mark.both_ways, pytest.mark.usefixtures("uncompressed")]

SECRET, WHO = "ZEBRA-7731", "wilhelmina"
NIGHT = at("2026-03-20")
TALK = [
    said("2026-03-01T09:00", "I live in Porto.", session_id="s1"),
    said("2026-03-01T09:01", "I keep bees.", session_id="s1"),
    said("2026-03-01T09:02", f"My locker is {SECRET}.", session_id="s1", event_id="locker"),
    said("2026-03-01T09:03", "I play the oboe.", session_id="s1"),
    said("2026-03-09T09:00", "I moved to Ghent.", session_id="s2", event_id="move"),
]


def open_well(home, **settings):
    return Lorewell(home, **{"shards": 1, "encoder": BagEncoder(), **settings})


@pytest.fixture
def well(home, reach):
    with open_well(home) as opened, reach(opened) as reached:
        yield reached


def exported(well):
    well.export(buffer := io.BytesIO())
    return buffer.getvalue().decode()


def test_user_is_gone_from_every_view_and_from_the_bytes(home):
    events = [
        said(f"2026-03-02T10:{n // 60:02}:{n % 60:02}", f"Page {n} is ready.", user_id=WHO)
        for n in range(248)
    ]
    events.append(said("2026-03-02T11:00", f"I have a dog named {SECRET}.", user_id=WHO))
    events.append({"user_id": WHO, "content": SECRET, "role": "nobody"})
    with open_well(home, shards=3) as well:
        well.ingest([*events, said("2026-03-02", "I keep OKAPI-1188.", user_id="other")])
        well.nightly(NIGHT)
        assert any(SECRET in text for text in texts(well.summaries(user_id=WHO)))
    events.append(said("2026-03-03", f"I love {SECRET}.", user_id=WHO))
    with FakeLLM() as llm, open_well(home, llm_url=llm.url, llm_model="m") as well:
        well.ingest(events[-1:])
        found = well.recall(SECRET, user_id=WHO).items[0]
        held = json.loads(only(line for line in exported(well).splitlines() if WHO in line))
        assert on_disk(home, SECRET)
        assert on_disk(home, WHO)

        receipt = well.erase(user_id=WHO)

        assert (receipt.events, receipt.queued, receipt.dead_letters) == (250, 1, 1)
        assert receipt.episodes + receipt.facts + receipt.summaries == len(held["memories"])
        assert (receipt.claims, receipt.changes) == (len(held["claims"]), len(held["changes"]))
        assert receipt.vectors >= 250
        assert all(word in str(receipt.out_of_reach) for word in ("Kafka", "Backups", "LLM"))
        assert well.recall(SECRET, user_id=WHO).items == ()
        assert state(well, WHO) == ([], [])
        with pytest.raises(NotFoundError):
            well.history(found.id, user_id=WHO)
        assert SECRET not in exported(well)
        assert WHO not in exported(well)
        assert well.extract().calls == 0
        assert on_disk(home, SECRET), "deleting rows alone leaves their bytes"
    with open_well(home) as well:
        well.reindex()
        replay = well.ingest(events)
        assert (replay.accepted, replay.rejected, replay.erased) == (0, 0, len(events))
        assert "control.duckdb" in well.nightly(NIGHT).purged_files
        assert on_disk(home, SECRET) == on_disk(home, WHO) == []
        assert on_disk(home, "OKAPI-1188")
        assert well.purge().files == ()
        well.ingest([said(datetime.now(UTC).isoformat(), "I keep bees.", user_id=WHO)])
        assert "bees" in well.recall("bees", user_id=WHO).context


def test_erasing_one_scope_leaves_its_neighbours(well):
    scopes = [("a", "sam"), ("b", "sam"), ("a", "sam1")]
    well.ingest(said("2026-03-02", "I keep bees.", tenant=t, user_id=u) for t, u in scopes)
    assert well.erase(user_id="sam", tenant="a").facts == 1
    well.purge()
    assert [len(well.facts(tenant=t, user_id=u)) for t, u in scopes] == [0, 1, 1]


@pytest.mark.parametrize(
    "wrong", [{"user_id": ""}, {"session_id": ""}, {"session_id": "s1", "event_id": "move"}]
)
def test_unclear_request_erases_nothing(well, wrong):
    well.ingest(TALK)
    with pytest.raises(InvalidInputError):
        well.erase(**{"user_id": "u1", **wrong})
    assert well.status().events == len(TALK)


@pytest.mark.parametrize("part", [{"event_id": "locker"}, {"session_id": "s2"}])
def test_what_is_left_is_as_if_the_erased_was_never_said(well, home, tmp_path, part):
    rest = [event for event in TALK if not part.items() <= event.items()]
    word = SECRET if "event_id" in part else "Ghent"
    well.ingest(TALK)
    well.nightly(NIGHT)
    assert word in well.recall(word, user_id="u1").context
    assert well.erase(user_id="u1", **part).events == 1
    assert word not in well.recall(word, user_id="u1", history=True).context
    assert word not in exported(well)
    assert f'"{only(part.values())}"' not in exported(well)
    with open_well(tmp_path / "never") as never:
        never.ingest(rest)
        never.nightly(NIGHT)
        assert state(well) == state(never)
    assert well.ingest(TALK).accepted == 0
    assert well.nightly(NIGHT).held == ()
    assert on_disk(home, word) == []
    assert on_disk(home, "oboe")


def test_fact_loses_the_wording_of_an_erased_source_and_keeps_its_pin(well):
    well.ingest(
        [
            said("2026-03-01", "I live in Porto."),
            said("2026-03-02", "I live in Porto since yesterday.", event_id="fuller"),
        ]
    )
    before = about("Porto", well)
    well.pin(before.id, user_id="u1")
    well.erase(user_id="u1", event_id="fuller")
    after = about("Porto", well)
    assert (after.pinned, len(after.sources)) == (True, 1)
    assert "2026" in before.text
    assert "2026" not in after.text


@pytest.mark.parametrize("missing", [{"event_id"}, {"occurred_at"}, {"event_id", "occurred_at"}])
def test_replay_is_known_without_ids_or_times(well, missing):
    events = [{name: v for name, v in event.items() if name not in missing} for event in TALK]
    well.ingest(events)
    well.erase(user_id="u1")
    assert well.ingest(events).erased == len(events)
    assert (well.status().users, well.dead_letters()) == (0, [])
    assert well.ingest([{"user_id": "u1", "content": "I own a canoe."}]).accepted == 1


def test_event_from_a_clock_that_runs_ahead_stays_erased(well):
    well.ingest(ahead := [said("2900-01-01", "I keep bees.")])
    well.erase(user_id="u1")
    assert well.ingest(ahead).accepted == 0


@pytest.mark.parametrize(("part", "events"), [({}, 0), ({"event_id": "locker"}, 4)])
def test_old_export_does_not_bring_it_back(well, tmp_path, part, events):
    with open_well(tmp_path / "other") as other:
        other.ingest(TALK)
        other.nightly(NIGHT)
        other.export(tmp_path / "old.jsonl")
    well.erase(user_id="u1", **part)
    well.import_file(tmp_path / "old.jsonl")
    assert well.status().events == events
    assert SECRET not in exported(well)


def test_broken_rows_go_with_their_user_and_are_not_parked_again(well, home, tmp_path):
    theirs = [f'{{"user_id": "sam", "content": "{SECRET}', f"sam;{SECRET}"]
    others = ['{"user_id": "sam1", "content": "sam', '{"tenant": "b", "user_id": "sam", "c', "sam1"]
    file = tmp_path / "rows.jsonl"
    file.write_text("\n".join([json.dumps(TALK[0]), *theirs, *others]))
    assert well.ingest_file(file).rejected == 5
    assert well.erase(user_id="sam").dead_letters == 2
    assert well.ingest_file(file).erased == 2
    assert len(well.dead_letters()) == 3
    well.purge()
    assert on_disk(home, SECRET) == []


@pytest.mark.parametrize("revoked_first", [False, True])
def test_revoked_key_of_an_erased_user_keeps_no_id(well, home, revoked_first):
    own = well.create_key("read", user_id=WHO, name=f"{WHO}'s laptop").key
    others = [well.create_key("read", user_id=name).key for name in ("ben", "cy")]
    well.revoke_key(others[0].id)
    well.erase(user_id="ben", session_id="s1")
    if revoked_first:
        well.revoke_key(own.id)
    receipt = well.erase(user_id=WHO)
    assert any(own.id in place for place in receipt.out_of_reach) != revoked_first
    assert on_disk(home, WHO)
    if not revoked_first:
        well.purge()
        well.revoke_key(own.id)
    well.purge()
    assert on_disk(home, WHO) == []
    keys = well.keys()
    assert [key.user_id for key in keys] == ["[erased]", "ben", "cy"]


@pytest.mark.parametrize("comes_back", [False, True])
def test_nightly_run_in_flight_cannot_write_it_back(well, home, monkeypatch, comes_back):
    def erase_meanwhile(*_):
        monkeypatch.setattr(nightly, "STEPS", nightly.STEPS[:-1])
        well.erase(user_id="u1")
        if comes_back:  # At the very version that the run read.
            well.ingest([{"user_id": "u1", "content": "I own a canoe."}])

    well.ingest(TALK)
    monkeypatch.setattr(nightly, "STEPS", (*nightly.STEPS, erase_meanwhile))
    well.nightly(NIGHT, force=True)
    assert (well.status().users, on_disk(home, SECRET)) == (comes_back, [])


def test_llm_call_in_flight_cannot_write_it_back(home):
    def answer(_):
        well.erase(user_id="u1")
        return facts(fact(f"Call me {SECRET}", "nickname", SECRET, f"User is called {SECRET}."))

    with FakeLLM(answer) as llm, open_well(home, llm_url=llm.url, llm_model="m") as well:
        well.ingest([said("2026-03-02", f"Call me {SECRET}, why not.")])
        well.ingest(said("2026-03-03", f"I have {n} hats.") for n in range(30))
        assert well.extract().calls == 1
        assert (well.status().users, well.status().memories) == (0, {})


@pytest.mark.embedded_only
def test_neither_a_held_user_nor_a_failed_run_delays_the_purge(well, home, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError

    well.ingest(TALK)
    well.erase(user_id="u1", event_id="locker")
    monkeypatch.setattr(nightly, "STEPS", (fail,))
    assert well.nightly(NIGHT).held
    assert on_disk(home, SECRET) == []
    well.erase(user_id="u1", event_id="move")
    monkeypatch.setattr(nightly, "check", fail)
    with pytest.raises(RuntimeError):
        well.nightly(NIGHT)
    assert on_disk(home, "Ghent") == []


def test_readers_and_writers_go_on_through_purges(well):
    done = threading.Event()

    def write():
        written = 0
        while not done.is_set():
            written += well.ingest([said("2026-03-02", f"Note {written}.", user_id="w")]).accepted
        return written

    def read():
        while not done.is_set():
            assert about("bees", well)

    well.ingest(TALK)
    with ThreadPoolExecutor() as pool:
        writer, reader = pool.submit(write), pool.submit(read)
        try:
            for number in range(4):
                well.erase(user_id=f"gone{number}")
                assert well.purge().files
        finally:
            done.set()
    reader.result()
    assert well.status().events == len(TALK) + writer.result()


@pytest.mark.parametrize("swapped", [False, True])
def test_crash_in_a_purge_loses_nothing(home, swapped):
    with open_well(home) as well:
        well.ingest(TALK)
        well.erase(user_id="u1", event_id="locker")
    code = f"""
import os, pathlib
from lorewell.infra.store import Store
replace = pathlib.Path.replace
def crash(new, old):
    if {swapped} or "control" in old.name:
        replace(new, old)
    if "shard" in old.name:
        os._exit(9)
pathlib.Path.replace = crash
Store(pathlib.Path({str(home)!r}), 1).purge()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    with open_well(home) as well:
        assert well.purge().files == (() if swapped else ("shard-000.duckdb",))
        assert (well.status().events, on_disk(home, SECRET)) == (4, [])


def test_commands(home, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, words, env={"LOREWELL_HOME": str(home)})

    with Lorewell(home, shards=1) as well:
        well.ingest(TALK)
    assert "Backed up 2 files" in run("backup", str(tmp_path / "copy")).output
    assert "A dry run" in run("backfill", "--since", "2026-03-01", "--dry-run").output
    assert run("erase", "--user", "u1").exit_code == 2
    assert "events 1" in run("erase", "--user", "u1", "--session", "s2", "--yes").output
    assert json.loads(run("erase", "--user", "u1", "--yes", "--json").stdout)["events"] == 4
    assert "Rewrote" in run("purge").output
    assert run("restore", str(tmp_path / "copy")).exit_code == 2
    assert "without 5 erased" in run("restore", str(tmp_path / "copy"), "--yes").output


SISTER = said("2026-03-02", "My sister Quorrax lives in Porto.", event_id="a")


@pytest.mark.parametrize(
    "texts", [["Actually Lisbon"], ["Actually Lisbon", "Actually Ghent"], ["She lives in Lisbon."]]
)
def test_words_that_a_correction_borrowed_go_with_their_event(well, home, texts):
    well.ingest([TALK[1], SISTER])
    fact = about("Porto", well)
    for text in texts:
        fact = well.correct(fact.id, text, user_id="u1")
    assert "Quorrax" in fact.subject
    well.erase(user_id="u1", event_id="a")
    well.purge()
    assert "Quorrax" not in exported(well)
    assert on_disk(home, "Quorrax") == []
    assert only(well.facts(user_id="u1", history=True)) == about("bees", well)


def test_correction_that_stands_alone_outlasts_what_it_corrected(well):
    well.ingest(TALK[:2])
    well.correct(about("Porto", well).id, "I live in Lisbon.", user_id="u1")
    well.erase(user_id="u1", event_id=TALK[0]["event_id"])
    assert about("Lisbon", well).status == "active"


def test_words_that_feedback_borrowed_go_with_their_event(well):
    well.ingest([TALK[1], SISTER])
    told = {"kind": "feedback", "signal": "correction", "memory_ids": [about("Porto", well).id]}
    recall = well.recall("Porto", user_id="u1")
    well.ingest([said("2026-03-03", "No, that's wrong.", target=recall.id, **told)])
    assert well.flywheel().feedback.corrections == 1
    well.erase(user_id="u1", event_id="a")
    assert "Quorrax" not in exported(well)


def test_words_that_settled_a_dispute_go_with_their_event(well):
    well.ingest(
        [TALK[1], *(said("2026-03-02", f"I live in {c}.", event_id=c) for c in ("Ghent", "Porto"))]
    )
    well.settle(about("Porto", well).id, user_id="u1")
    well.erase(user_id="u1", event_id="Porto")
    assert "Porto" not in exported(well)


def test_correction_stored_with_no_context_loses_a_borrowed_name_too(well, tmp_path):
    with open_well(tmp_path / "earlier") as earlier:
        earlier.ingest([TALK[1], SISTER])
        earlier.correct(about("Porto", earlier).id, "Actually Lisbon", user_id="u1")
        header, user = map(json.loads, earlier.export_lines())
    correction = only(claim for claim in user["claims"] if claim["origin"] == "hand")
    correction.update(context=[], quote="Actually Lisbon")
    (tmp_path / "old.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(user)}\n")
    well.import_file(tmp_path / "old.jsonl")
    well.erase(user_id="u1", event_id="a")
    assert "Quorrax" not in exported(well)


def test_late_event_of_an_erased_session_stays_out_however_its_id_is_spelt(well):
    well.erase(user_id="u1", session_id="s1")
    assert well.ingest([said("2026-03-01", "I live in Porto.", session_id=" s1 ")]).erased == 1
