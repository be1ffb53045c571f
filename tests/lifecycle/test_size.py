"""A very large user, and files that grow with dead rows."""

import json
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from lorewell import Lorewell, TransientError
from lorewell.infra.store.database import Database
from lorewell.infra.store.user import UserStore
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import ChangeSet, Records

from support.talk import BagEncoder, at, said

NIGHT = at("2026-03-20")
USERS = [f"u{number}" for number in range(8)]


def open_well(home, **settings):
    return Lorewell(home, shards=1, encoder=BagEncoder(), **settings)


def test_user_larger_than_the_databases_ram_is_exported_consolidated_and_erased(home):
    with open_well(home) as well:
        well.ingest(
            [said("2026-03-02", "I live in Porto.", user_id=name) for name in ("big", "u1")]
        )
        user = well._services.store.user(Scope(user_id="big"))
        # Written in one go, as ingest would checkpoint the file many times on the way.
        output = {"role": "tool", "content": "row " * 250_000}
        first = user.events()[0].model_copy(update=output)
        events = tuple(first.model_copy(update={"event_id": f"e{n}"}) for n in range(140))
        user.apply(ChangeSet(user.user_state(), Records(events=events)))
    with open_well(home, database_mb=128) as well:
        _, line = well.export_lines(user_id="big")
        ids = [event["event_id"] for event in json.loads(line)["events"]]
        assert ids[1:] == [event.event_id for event in events]
        assert well.nightly(NIGHT).held == ()
        assert well.erase(user_id="big", event_id="e7").events == 1
        assert well.erase(user_id="big").events == 140
        assert well.purge().files
        assert well.status().events == 1


def test_huge_rows_among_many_small_ones_do_not_wedge_their_file(tmp_path):
    """There DuckDB leaves them uncompressed, and a checkpoint needs them all in RAM."""
    script = "CREATE TABLE log (body VARCHAR); CREATE INDEX few ON log (body[1])"
    with closing(Database(tmp_path / "log.duckdb", [script])) as database:
        with database.transaction() as session:
            session.run("INSERT INTO log SELECT range FROM range(60000)")
        for _ in range(4):
            with suppress(TransientError), database.transaction() as session:
                session.run("INSERT INTO log SELECT range || repeat('x', 1e6::INT) FROM range(50)")
        with database.transaction() as session:
            session.run("INSERT INTO log VALUES ('last')")
        [(size, last)] = database.run("SELECT sum(strlen(body)), max(body) FROM log")
        assert (size > 150e6, last) == (True, "last")


@pytest.fixture
def unreadable(monkeypatch):
    """Makes one method of the store fail for the user whose turn comes first."""
    victim = min(USERS, key=lambda name: Scope(user_id=name).key)

    def break_method(name):
        read = getattr(UserStore, name)

        def failing(user, *arguments, **options):
            if user.scope.user_id == victim:
                raise TransientError("No RAM.")
            return read(user, *arguments, **options)

        monkeypatch.setattr(UserStore, name, failing)
        return Scope(user_id=victim)

    return break_method


def test_user_who_cannot_be_checked_holds_up_no_other(home, unreadable):
    with open_well(home) as well:
        well.ingest(said("2026-03-02", "I live in Porto.", user_id=name) for name in USERS)
        victim = unreadable("event_counts")
        [held] = well.nightly(NIGHT).held
        assert (held.key, held.cause) == (victim.key, "No RAM.")
        assert sum(bool(well.summaries(user_id=name)) for name in USERS) == len(USERS) - 1


def test_user_who_cannot_be_encoded_again_holds_up_no_other(home, unreadable):
    with open_well(home) as well:
        well.ingest(said("2026-03-02", "I live in Porto.", user_id=name) for name in USERS)
    victim = unreadable("ledger")
    with Lorewell(home, encoder=BagEncoder("other")) as well:
        with pytest.raises(TransientError, match="No RAM"):
            well.reindex()
        behind = well._services.store.states_off_encoder("other", 384)
        assert [each.scope for each in behind] == [victim]


def shard_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("shard-000.duckdb*"))


def bloat(well, home, copy):
    """The shard's size, over that of a fresh copy."""
    well.backup(copy)
    return shard_bytes(home) / shard_bytes(copy)


def test_files_stay_within_twice_their_live_data(home, tmp_path):
    for night in range(6):
        now = NIGHT + timedelta(days=night)
        with open_well(home) as well:
            talk = f"I visited room {night} of the museum."
            well.ingest(said(now.isoformat(), talk, user_id=name) for name in USERS)
            assert well.nightly(now).purged_files == ()
            assert bloat(well, home, tmp_path / f"night{night}") <= 2
    for turn in range(4):
        with open_well(home) as well:
            well.reindex()
            assert bloat(well, home, tmp_path / f"reindex{turn}") <= 2
    with open_well(home) as well:
        assert well.status().events == 6 * len(USERS)


def test_file_shrinks_when_its_logged_recalls_expire(home, tmp_path):
    with open_well(home) as well:
        well.ingest(said("2026-03-02", f"I visited room {n} of the museum.") for n in range(30))
        for number in range(400):
            well.recall(f"room {number}", user_id="u1", k=30)
        well.nightly(NIGHT)
        full = shard_bytes(home)
        well.nightly(at("2900-01-01"))
        assert shard_bytes(home) < full
        assert bloat(well, home, tmp_path / "copy") <= 2
