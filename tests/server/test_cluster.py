"""Several owners, and shards that move between them."""

# ruff: noqa: F811 - Fixtures are imported.

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from lorewell import AccessError, InvalidInputError, Lorewell, TransientError
from lorewell.http.backend import cluster
from lorewell.http.backend.nightly import nightly, work_on_shards
from lorewell.http.backend.shard_moves import move_shard, survey
from lorewell.http.internal import InternalService
from lorewell.schemas.events.event import Scope
from lorewell.schemas.events.offsets import Advance, PartitionView
from lorewell.settings import read_settings
from lorewell.tasks.nightly import run as steps

from support.cluster import (
    EVENTS,
    NIGHT,
    USERS,
    open_well,
    pair,  # noqa: F401
)
from support.disk import on_disk, uncompressed  # noqa: F401
from support.servers import bearer, served
from support.talk import only, said, state


def test_two_servers_answer_as_one_store(pair, tmp_path):
    pair.move(1, "b")
    assert pair.files() == [["shard-000.duckdb"], ["shard-001.duckdb"]]
    well = pair.well
    with open_well(tmp_path / "one") as one:
        one.ingest(EVENTS[:8])
        assert well.ingest([*EVENTS, {}]) == one.ingest([*EVENTS, {}])
        assert well.nightly(NIGHT).changes == one.nightly(NIGHT).changes
        assert [state(well, user) for user in USERS] == [state(one, user) for user in USERS]
        assert well.status() == one.status()
    fixed = said("2026-01-01", "I keep bees.", user_id=pair.user_in(1))
    assert well.replay(only(well.dead_letters()).id, fixed).accepted == 1
    well.export(tmp_path / "all.jsonl")
    with open_well(tmp_path / "copy") as copy:
        assert copy.import_file(tmp_path / "all.jsonl").users == len(USERS)
    well.backup(tmp_path / "backup")
    restored = [Lorewell.restore(f, tmp_path / f.name) for f in (tmp_path / "backup").iterdir()]
    assert sum(each.events for each in restored) == len(EVENTS) + 1


def test_night_done_from_afar_spares_a_user_who_is_erased_meanwhile(home, monkeypatch):
    def erase_one(services, night):
        if night.draft.user_state.scope.user_id == "u0":
            well.erase(user_id="u0")

    def spread(shards, cap):
        return [work_on_shards(well.cluster, settings, shards, NIGHT, force=False, token_cap=cap)]

    monkeypatch.setattr(steps, "STEPS", (*steps.STEPS, erase_one))
    settings = read_settings(home=home)
    with Lorewell(home) as store, served(store) as url, Lorewell(url) as well:
        well.ingest(EVENTS)
        report = nightly(well.cluster, NIGHT, None, spread)
        assert (report.users, len(report.held), bool(report.purged_files)) == (8, 0, True)
        assert [bool(well.summaries(user_id=user)) for user in USERS] == [False] + [True] * 7
        assert (well.status().users, well.status().users_due) == (7, 0)


@pytest.mark.parametrize("from_afar", [False, True])
def test_user_who_writes_whenever_they_can_still_gets_their_night(home, monkeypatch, from_afar):
    def write(services, night):
        if night.scope.user_id == "u0":
            is_locked = night.scope.key in store._services.store._user_locks._locks
            writes.append(pool.submit(well.add, f"Note {len(writes)}", user_id="u0"))
            if not is_locked:
                writes[-1].result()

    def spread(shards, cap):
        return [work_on_shards(well.cluster, settings, shards, NIGHT, force=False, token_cap=cap)]

    monkeypatch.setattr(steps, "STEPS", (*steps.STEPS, write))
    settings, writes = read_settings(home=home), []
    with (
        Lorewell(home) as store,
        served(store) as url,
        Lorewell(url) as well,
        ThreadPoolExecutor(1) as pool,
    ):
        well.ingest(EVENTS)
        report = nightly(well.cluster, NIGHT, None, spread) if from_afar else well.nightly(NIGHT)
        assert (report.users, report.held) == (8, ())
        assert all(well.summaries(user_id=user) for user in USERS)
        assert all(well.get(each.result().id, user_id="u0") for each in writes)


def test_plain_client_is_told_that_it_has_the_wrong_server(pair):
    pair.move(1, "b")
    with httpx2.Client(base_url=pair.urls["a"], headers=bearer(pair.key), trust_env=False) as http:
        for name in ("facts", "erase"):
            assert http.post(f"/v1/{name}", json={"user_id": pair.user_in(1)}).status_code == 421
        assert http.post("/v1/ingest", json={"events": EVENTS}).status_code == 421
        assert http.post("/v1/status", headers={"Lorewell-Shards": "0"}).json()["shards"] == 1
    assert pair.well.status().events == 8


def test_writes_during_moves_are_kept_once(pair):
    stop, sent = threading.Event(), []

    def write():
        while not stop.is_set():
            batch = [said("2026-01-01", f"note {len(sent)}", user_id=user) for user in USERS]
            try:
                pair.well.ingest(batch)
                sent.extend(batch)
            except TransientError:
                continue

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for shard, to in [(1, "b"), (0, "b"), (1, "a")]:
            pair.move(shard, to)
    finally:
        stop.set()
        writer.join()
    assert pair.well.ingest(sent).duplicates == len(sent)
    assert pair.well.status().events - 8 - len(sent) in range(len(USERS) + 1)


@pytest.mark.parametrize("step", ["read_shard", "adopt", "learn", "drop"])
def test_move_that_was_cut_short_is_finished_by_running_it_again(pair, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(InternalService, step, lambda *_, **__: 1 / 0)
        with pytest.raises(TransientError):
            pair.move(1, "b")
    pair.restart()
    assert httpx2.get(f"{pair.urls['a']}/v1/health", trust_env=False).json()["status"] == "degraded"
    if step in ("read_shard", "adopt"):
        monkeypatch.setattr(cluster, "_REROUTE_PAUSES", (0,))
        with pytest.raises(TransientError):
            pair.well.erase(user_id=pair.user_in(1))
    pair.move(1, "b")
    assert pair.files() == [["shard-000.duckdb"], ["shard-001.duckdb"]]
    assert pair.well.status().users == len(USERS)


def test_server_that_gave_everything_away_can_be_switched_off(pair):
    pair.well.ingest(["unreadable ZEBRA"])
    for shard in (0, 1):
        pair.move(shard, "b")
    with Lorewell(",".join(pair.urls.values())) as well:
        assert not on_disk(pair.folder / "a", "ZEBRA")
        pair.running["a"].close()
        assert (well.status().users, len(well.dead_letters())) == (len(USERS), 1)
        assert list(survey(well.cluster)) == [pair.urls["b"]]


def test_erasure_reaches_a_space_at_another_server(pair):
    well, shard_map = pair.well, pair.well.cluster.shard_map
    user = pair.user_in(0)
    space = next(s for s in "abcdefgh" if shard_map.shard_of(Scope(user_id=user).or_space(s)) == 1)
    well.grant(space, user_id=user)
    pair.move(1, "b")
    shared = said("2026-03-02", "My code is ZEBRA-7731.", user_id=user, space=space)
    ungranted = shared | {"user_id": f"{user}-guest", "content": "hello"}
    assert well.ingest([shared, ungranted]).rejected == 1
    assert on_disk(pair.folder / "b", "ZEBRA-7731")
    assert well.erase(user_id=user).events == 2
    well.purge()
    assert well.ingest([shared, shared | {"event_id": "still on its way"}]).erased == 2
    assert not on_disk(pair.folder, "ZEBRA-7731")


def test_keys_hold_at_every_server(pair):
    pair.move(1, "b")
    with Lorewell(pair.urls["b"]) as well:
        operator = well.create_key("admin", tenant=None)
    with Lorewell(pair.urls["a"], api_key=operator.secret) as well:
        reader = well.create_key("read")
        with Lorewell(pair.urls["b"], api_key=reader.secret) as product:
            assert all(product.facts(user_id=user) for user in USERS)
            well.revoke_key(reader.key.id)
            for shard in (0, 1):
                with pytest.raises(AccessError):
                    product.facts(user_id=pair.user_in(shard))


def test_stores_that_do_not_belong_together_are_not_mixed(pair, tmp_path):
    with open_well(tmp_path / "other") as other:
        other.put_key(pair.key.key)
        with served(other) as url, pytest.raises(InvalidInputError, match="another store"):
            move_shard(pair.well.cluster, 1, url)
        other.ingest(EVENTS[:1])
        with pytest.raises(InvalidInputError, match="empty"), served(other, pair.urls["a"]):
            pass
    with pytest.raises(InvalidInputError, match="0 to 1"):
        pair.move(2, "b")


def test_consumer_goes_on_from_the_server_that_is_furthest_behind(pair):
    def advance(**seen):
        view = PartitionView(partition=0, **{"start": 0} | seen)
        return pair.well.advance_offsets("group", "topic", [view])

    pair.move(1, "b")
    advance(reached=3)
    pair.well.backup(pair.folder / "backup")
    advance(committed=3, reached=9)
    pair.running["b"].close()
    Lorewell.restore(pair.folder / "backup" / "owner-of-001", pair.folder / "b")
    pair.start("b")
    assert advance(committed=9, reached=12) == Advance(offsets={0: 3})
    assert advance(start=20, committed=3, reached=20) == Advance(offsets={0: 20}, lost=17)
