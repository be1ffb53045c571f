"""The feed of changes: a copy that follows it ends with what the store has."""

import asyncio
import json
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorewell import AccessError, AsyncLorewell, InvalidInputError, Lorewell
from lorewell.infra.store.database import Cursor, Database, migrations
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import ChangeSet

from support.cluster import EVENTS, USERS, pair  # noqa: F401
from support.copies import Copy, as_text
from support.disk import on_disk, uncompressed  # noqa: F401
from support.paths import ROOT
from support.servers import served
from support.talk import BagEncoder, about, at, only, said

PORTO = said("2025-01-10", "I live in Porto.", session_id="s1")
BEES = said("2025-02-01", "I keep bees.", session_id="s2")
GHENT = said("2025-09-01", "I moved to Ghent.", session_id="s3")
OBOE = said("2025-03-01", "I play the oboe.", user_id="u2")


def open_well(home, **options):
    return Lorewell(home, **{"shards": 2, "encoder": BagEncoder(), **options})


@pytest.fixture
def well(home, reach):
    with open_well(home) as opened, reach(opened) as reached:
        yield reached


def stored_ids(well, user_id):
    _, user = map(json.loads, well.export_lines(user_id=user_id))
    return {memory["id"] for memory in user["memories"]}


@pytest.mark.both_ways
def test_copy_that_follows_the_feed_has_the_facts_after_every_kind_of_change(well):
    def undo_the_delete():
        last = well.history(about("bees", well, history=True).id, user_id="u1")[-1]
        well.undo(last.id, user_id="u1")

    eager, lagging = Copy(), Copy()
    assert eager.follow(well) == []
    for step in (
        lambda: well.ingest([PORTO, BEES, OBOE]),
        lambda: well.ingest([GHENT]),
        lambda: well.pin(about("Ghent", well).id, user_id="u1"),
        lambda: well.delete(about("bees", well).id, user_id="u1"),
        undo_the_delete,
        lambda: well.add("I am allergic to sesame.", user_id="u1"),
        lambda: well.correct(about("oboe", well, "u2").id, "I play the flute.", user_id="u2"),
        lambda: well.erase(user_id="u1", session_id="s3"),
        lambda: well.erase(user_id="u2"),
        lambda: well.ingest([{"user_id": "u2", "content": "I live in Oslo."}]),
    ):
        step()
        assert eager.follow(well, limit=3)
        assert eager.matches(well, "u1", "u2")
        for item in (page := well.changes(lagging.cursor, limit=2)).items:
            lagging.apply(item)
        lagging.cursor = page.cursor
    assert about("Porto", well).status == "active"
    for copy in (eager, lagging, Copy()):
        copy.follow(well)
        assert copy.matches(well, "u1", "u2")
        assert copy.memories("u1").keys() == stored_ids(well, "u1")
    assert well.changes(eager.cursor).cursor == eager.cursor


def test_item_says_whose_memory_changed_and_why(well):
    well.ingest([PORTO])
    cursor = well.changes().cursor
    well.ingest([GHENT])
    item = only(it for it in well.changes(after=cursor).items if it.action == "superseded")
    porto = about("Porto", well, history=True)
    change = well.history(porto.id, user_id="u1")[-1]
    assert (item.tenant, item.user_id, item.space, item.memory) == ("default", "u1", None, porto)
    assert (item.change_id, item.cause, item.at) == (change.id, change.cause, change.at)


@pytest.mark.usefixtures("uncompressed")
@pytest.mark.parametrize("part", [{}, {"session_id": "z"}])
def test_erasure_leaves_an_item_and_neither_words_nor_ids(home, part):
    zebra = said("2025-04-01", "I love ZEBRA-7731.", user_id="zed-7", session_id="z")
    with open_well(home) as well:
        well.ingest([zebra, BEES | {"user_id": "zed-7"}])
        before = well.changes()
        traces = ["ZEBRA", about("ZEBRA", well, "zed-7").id, *([] if part else ["zed-7"])]
        assert all(trace in as_text(before.items) and on_disk(home, trace) for trace in traces)
        receipt = well.erase(user_id="zed-7", **part)
        well.purge()
        erased, *rest = well.changes(before.cursor).items
        assert (erased.action, erased.user_key, erased.memory_id) == ("erased", receipt.key, None)
        assert {(it.action, "bees" in it.memory.text) for it in rest} == (
            {("resent", True)} if part else set()
        )
        everything = as_text(well.changes().items)
        assert not any(trace in everything or on_disk(home, trace) for trace in traces)


def test_second_erasure_does_not_hide_the_first_from_a_reader_who_is_behind(well):
    well.ingest([PORTO])
    (copy := Copy()).follow(well)
    well.erase(user_id="u1")
    well.erase(user_id="u1")
    assert only(copy.follow(well)).action == "erased"


def test_erasure_reaches_a_copy_of_a_space(well):
    for user_id in ("u1", "u2"):
        well.grant("family", user_id=user_id)
    well.ingest([BEES | {"space": "family"}, OBOE | {"space": "family"}])
    items = (copy := Copy()).follow(well)
    assert {(it.user_id, it.space) for it in items} == {(None, "family")}
    well.erase(user_id="u1")
    copy.follow(well)
    assert "oboe" in as_text(copy.rows.values())
    assert "bees" not in as_text(copy.rows.values())


def test_copy_follows_a_night_and_loses_the_passages_that_expire(home):
    with open_well(home, retention_days=30) as well:
        well.ingest([PORTO, GHENT])
        (copy := Copy()).follow(well)
        assert PORTO["content"] in as_text(copy.rows.values())
        assert well.nightly(at("2025-09-10")).expired_events == 1
        assert "withdrawn" in {item.action for item in copy.follow(well)}
        assert copy.matches(well, "u1")
        assert copy.memories("u1").keys() == stored_ids(well, "u1")
        assert PORTO["content"] not in as_text([*copy.rows.values(), *well.changes().items])


def test_memories_have_their_events_metadata_until_it_expires(home):
    with open_well(home, shards=1, retention_days=30) as well:
        well.ingest([each | {"metadata": {"ticket": "T-1"}} for each in (PORTO, BEES)])
        well.ingest([PORTO | {"user_id": "u2", "metadata": {"ticket": "T-2"}}, GHENT])
        well.correct(about("bees", well).id, "I keep wasps.", user_id="u1")
        (copy := Copy()).follow(well)
        assert copy.memories("u1")[about("wasps", well).id].metadata == {"ticket": "T-1"}
        assert [it.metadata for it in copy.memories("u2").values()] == 2 * [{"ticket": "T-2"}]
        assert copy.matches(well, "u1", "u2")
        assert well.nightly(at("2025-09-10")).expired_events == 3
        copy.follow(well)
        assert "ticket" not in as_text(copy.rows.values())
        assert copy.matches(well, "u1", "u2")


def test_memory_stays_in_the_feed_when_its_history_goes(well, tmp_path):
    well.ingest([PORTO])
    user = well._services.store.user(Scope(user_id="u1"))
    history = tuple(change.id for change in user.changes())
    user.apply(ChangeSet(user.user_state(), removed={"changes": history}))
    well.export(tmp_path / "all.jsonl")
    with open_well(tmp_path / "other") as other:
        other.import_file(tmp_path / "all.jsonl")
        for store in (well, other):
            copy = Copy()
            assert {item.action for item in copy.follow(store)} == {"resent"}
            assert copy.matches(store, "u1")


def test_cursor_survives_a_restart_and_a_purge_that_takes_the_last_changes(home):
    with open_well(home, shards=1) as well:
        well.ingest([PORTO])
        well.ingest([OBOE, BEES | {"user_id": "u2"}])
        (copy := Copy()).follow(well)
    with open_well(home) as well:
        assert copy.follow(well) == []
        well.erase(user_id="u2")
        assert well.purge().files
    with open_well(home) as well:
        well.ingest([GHENT])
        actions = [item.action for item in copy.follow(well)]
        assert sorted(actions) == ["created", "created", "erased", "superseded"]
        assert copy.matches(well, "u1")


def test_reader_skips_and_repeats_nothing_while_others_write(well):
    def write(user_id):
        for day in range(1, 5):
            well.ingest([said(f"2025-01-0{day}", f"Note {day}.", "assistant", user_id)])

    copy, taken = Copy(), []
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(write, user_id) for user_id in USERS[:4]]
        while not all(each.done() for each in writes):
            taken += copy.follow(well, limit=2)
    taken += copy.follow(well)
    assert len(taken) == 16
    assert sorted(as_text(taken).split("\n")) == sorted(as_text(well.changes().items).split("\n"))


def test_change_that_commits_in_the_middle_of_a_read_is_on_the_next_page(home, monkeypatch):
    run, late = Cursor.run, [GHENT]

    def interrupted(session, sql, *parameters):
        if "ORDER BY 1 LIMIT" in sql and late:
            pool.submit(well.ingest, [late.pop()]).result()
        return run(session, sql, *parameters)

    with open_well(home, shards=1) as well, ThreadPoolExecutor(1) as pool:
        well.ingest([PORTO])
        monkeypatch.setattr(Cursor, "run", interrupted)
        first = well.changes()
        assert (late, "Ghent" in as_text(first.items)) == ([], False)
        assert len(well.changes(first.cursor).items) == 3


def test_ordinary_write_spends_no_statement_on_the_feed(well, monkeypatch):
    well.ingest([PORTO])
    statements = []

    def noting(method):
        return lambda session, text, *rest: statements.append(text) or method(session, text, *rest)

    for name in ("run", "insert"):
        monkeypatch.setattr(Cursor, name, noting(getattr(Cursor, name)))
    well.ingest([GHENT])
    assert [it for it in statements if "changes" in it or "feed" in it] == ["changes"]


@pytest.mark.parametrize("disk_is_lost", [False, True])
def test_restore_resets_a_copy_to_what_the_backup_has(home, tmp_path, disk_is_lost):
    with open_well(home) as well:
        well.ingest([PORTO, BEES])
        (early := Copy()).follow(well)
        well.backup(tmp_path / "backup")
        well.ingest([GHENT, OBOE])
        receipt = well.erase(user_id="u1", session_id="s2")
        (late := Copy()).follow(well)
    if disk_is_lost:
        shutil.rmtree(home)
    Lorewell.restore(tmp_path / "backup", home, receipts=[receipt])
    with open_well(home) as well:
        well.ingest([OBOE | {"user_id": "u3"}])
        for copy in (early, late):
            items = copy.follow(well, limit=1)
            assert [item.shard for item in items if item.action == "reset"] == [0, 1]
            assert "bees" not in as_text([*items, *copy.rows.values()])
            assert copy.matches(well, "u1", "u3")


@pytest.mark.both_ways
def test_bad_cursor_or_limit_gets_an_error_that_names_the_cause(well, tmp_path):
    well.ingest([PORTO])
    good = well.changes().cursor
    with open_well(tmp_path / "other") as other:
        foreign = other.changes().cursor
    for bad in ("", "17", 17, "é\ud83d.x", good[:-1], good[5:], good.swapcase()):
        with pytest.raises(InvalidInputError, match="not a cursor"):
            well.changes(bad)
    with pytest.raises(InvalidInputError, match="another store"):
        well.changes(foreign)
    with pytest.raises(InvalidInputError, match="has read all tenants"):
        well.changes(good, tenant="shop")
    with pytest.raises(InvalidInputError, match="has read one tenant"):
        well.changes(well.changes(tenant="shop").cursor)
    for limit in (0, 10_001, None):
        with pytest.raises(InvalidInputError, match="limit is 1 to"):
            well.changes(limit=limit)


def test_cursor_from_a_later_state_of_copied_files_is_refused(home, tmp_path):
    open_well(home).close()
    shutil.copytree(home, tmp_path / "earlier")
    with open_well(home) as well:
        well.ingest([PORTO])
        cursor = well.changes().cursor
    with open_well(tmp_path / "earlier") as well, pytest.raises(InvalidInputError, match="ahead"):
        well.changes(cursor)


def test_key_of_a_tenant_sees_that_tenant_alone(well):
    well.ingest([PORTO | {"tenant": "shop"}, BEES | {"tenant": "club"}, OBOE])
    for tenant in ("shop", "club"):
        well.erase(user_id="gone", tenant=tenant)
    assert {item.tenant for item in well.changes().items} == {"shop", "club", "default"}
    with served(well) as url:

        def client(role, **bounds):
            return Lorewell(url, api_key=well.create_key(role, tenant="shop", **bounds).secret)

        with client("read") as shop:
            items = Copy().follow(shop, limit=1)
            assert {item.tenant for item in items} == {"shop"}
            assert sorted(item.action for item in items) == ["created", "created", "erased"]
            with pytest.raises(AccessError, match="another tenant"):
                shop.changes(tenant="club")
            with pytest.raises(InvalidInputError, match="all tenants"):
                shop.changes(well.changes().cursor)
        for refused in (client("publish"), client("read", user_id="u1")):
            with refused, pytest.raises(AccessError):
                refused.changes()


def test_cursor_follows_shards_from_server_to_server(pair):  # noqa: F811
    well, copy, taken = pair.well, Copy(), []
    for item in (page := well.changes(limit=3)).items:
        copy.apply(item)
    copy.cursor = page.cursor
    pair.move(1, "b")
    well.ingest(EVENTS[8:])
    assert {
        well.changes(limit=1).items[0].shard,
        well.changes(page.cursor, limit=1).items[0].shard,
    } == {0, 1}
    taken += copy.follow(well, limit=7)
    assert len(page.items) + len(taken) == len(well.changes().items) == 5 * len(USERS)
    well.erase(user_id=pair.user_in(1))
    pair.move(1, "a")
    pair.move(0, "b")
    assert only(copy.follow(well)).action == "erased"
    assert copy.matches(well, *USERS)


@pytest.mark.parametrize(
    "archive", sorted((ROOT / "tests/formats").glob("*.xz")), ids=lambda p: p.name
)
def test_store_of_an_earlier_format_gives_its_earlier_changes(archive, tmp_path):
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path, filter="data")
    _, *users = map(json.loads, (tmp_path / "export.jsonl").read_text().splitlines())
    then = [change["id"] for change in users[0]["changes"]]
    with Lorewell(tmp_path / "store") as well:
        items = (copy := Copy()).follow(well, limit=5)
        assert [it.change_id for it in items if it.change_id and it.user_id == "ana"] == then
        assert copy.memories("ana").keys() == stored_ids(well, "ana")
        assert well.backfill(user_id="ana").claims_reworded
        assert copy.follow(well)
        facts = {name: it for name, it in copy.memories("ana").items() if it.kind == "fact"}
        assert facts == {fact.id: fact for fact in well.facts(user_id="ana", history=True)}


def test_migration_puts_a_memory_with_no_history_in_the_feed(tmp_path):
    path, scripts = tmp_path / "shard.duckdb", migrations("shard")
    old = Database(path, scripts[:2])
    old.run("""INSERT INTO accounts VALUES ('k', false, NULL, '{"scope": {"tenant": "shop"}}')""")
    old.run("INSERT INTO memories SELECT 'k', unnest(['a', 'b']), 1, [], 'fact', 'active', '', ''")
    old.run("INSERT INTO changes VALUES ('k', 'c', 1, 'a', 'created', '')")
    old.close()
    new = Database(path, scripts)
    assert new.run("SELECT memory_id, tenant, position FROM feed_notices") == [("b", "shop", 2)]
    new.close()


def test_async_client_has_the_feed_and_the_tables(home, tmp_path):
    async def main():
        async with AsyncLorewell(home, shards=1, encoder=BagEncoder()) as well:
            await well.ingest([PORTO])
            return await well.changes(after=None), await well.export_tables(tmp_path / "out")

    page, report = asyncio.run(main())
    assert (len(page.items), page.cursor) == (report.rows["changes"], report.cursor)
