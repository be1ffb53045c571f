"""`export_tables`: typed Parquet that DuckDB and polars read."""

import json
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pytest
from typer.testing import CliRunner

from lorewell import AccessError, InvalidInputError, Lorewell, LorewellError, TransientError
from lorewell.cli import app
from lorewell.recall.index.cache import IndexCache
from lorewell.tasks.warehouse import tables
from lorewell.tasks.warehouse.table_files import write_tables

from support.cluster import EVENTS, USERS, pair  # noqa: F401
from support.disk import uncompressed  # noqa: F401
from support.servers import served
from support.talk import BagEncoder, about, at, only, said

NAMES = ["facts", "events", "changes", "feedback", "amounts", "list_items"]
ODD = 'A "tab"\t, a line\n, a separator\u2028 and 蜂.'
TALK = [
    said("2025-01-10T09:00+02:00", "I live in Porto.", metadata={"ticket": "T-1", "n": [1]}),
    said("2025-09-01", "I moved to Ghent."),
    said("2025-09-02", ODD, "assistant", event_id="reply", attachments=[{"name": "a.png"}]),
    said("2025-09-03", None, kind="feedback", target="reply", signal="like", memory_ids=["m"]),
    said("2025-09-04", None, kind="outcome", metadata={"success": False}),
    said("2025-03-01", "I play the oboe.", user_id="u2", tenant="shop"),
]
COFFEE = said("2025-04-01", "I spent $5.10 on coffee.")
PLUMBER = said("2025-04-02", "I need to call the plumber.", project="home")


@pytest.fixture
def well(home, reach):
    with Lorewell(home, shards=2, encoder=BagEncoder()) as opened, reach(opened) as reached:
        yield reached


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def read(out, name):
    return pl.read_parquet(out / name / "*.parquet")


def files_in(out):
    return {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}


@pytest.mark.both_ways
def test_tables_hold_what_the_store_does_with_their_types(well, out):
    assert well.ingest(TALK).accepted == len(TALK)
    report = well.export_tables(out)
    assert report.rows == {name: len(read(out, name)) for name in NAMES}
    assert (report.rows["events"], report.rows["changes"]) == (6, len(well.changes().items))

    rows = {row["id"]: row for row in read(out, "facts").filter(user_id="u1").to_dicts()}
    facts = well.facts(user_id="u1", history=True)
    assert len(rows) == len(facts) == 2
    for fact in facts:
        own = {name: list(it) if isinstance(it, tuple) else it for name, it in fact}
        own["metadata"] = json.dumps(fact.metadata, separators=(",", ":"))
        shared = own.keys() & rows[fact.id].keys() - {"key"}
        assert shared > {"subject", "predicate", "object", "status", "valid_to", "sources"}
        assert {n: rows[fact.id][n] for n in shared} == {n: own[n] for n in shared}

    reply = only(read(out, "events").filter(event_id="reply").to_dicts())
    assert reply["content"] == only(well.events(["reply"], user_id="u1")).content
    assert json.loads(only(reply["attachments"]))["name"] == "a.png"
    feedback = read(out, "feedback").sort("occurred_at")
    assert feedback.select("signal", "target", "memory_ids", "success").rows() == [
        ("like", "reply", ["m"], None),
        (None, None, [], False),
    ]
    ticketed = duckdb.sql(
        f"SELECT epoch(occurred_at) FROM '{out}/events/*.parquet' WHERE metadata->>'ticket' = 'T-1'"
    )
    assert ticketed.fetchall() == [(at("2025-01-10T07:00").timestamp(),)]


@pytest.mark.both_ways
def test_amounts_and_list_items_are_those_that_count(well, out):
    well.ingest([COFFEE, PLUMBER, said("2025-04-03", "I spent $12 on lunch.")])
    well.add("I spent $7 on parking.", user_id="u2")
    well.delete(well.tracked(user_id="u1").amounts[-1].memory_id, user_id="u1")
    well.export_tables(out)
    amounts = read(out, "amounts").sort("user_id")
    assert amounts.select("user_id", "kind", "value", "unit", "topic").rows() == [
        ("u1", "spent", Decimal("5.10"), "$", "coffee"),
        ("u2", "spent", Decimal(7), "$", "parking"),
    ]
    assert amounts.select("day", "sources").row(0) == (date(2025, 4, 1), [COFFEE["event_id"]])
    assert read(out, "list_items").select("text", "status", "added_on", "project").rows() == [
        ("call the plumber", "open", date(2025, 4, 2), "home")
    ]


def test_only_users_with_tagged_passages_are_indexed_and_none_is_cached(well, out, monkeypatch):
    well.ingest([COFFEE, TALK[0] | {"user_id": "u2"}])
    indexed, uncached = [], IndexCache.uncached

    def noting(cache, scope):
        indexed.append(scope.user_id)
        return uncached(cache, scope)

    monkeypatch.setattr(IndexCache, "uncached", noting)
    monkeypatch.delattr(IndexCache, "open")
    assert well.export_tables(out).rows["amounts"] == 1
    assert indexed == ["u1"]


def test_facts_and_events_have_their_project_and_metadata(well, out):
    labelled = {"project": "shop", "metadata": {"ticket": "T-1"}}
    well.ingest([said("2025-01-10", "We deploy to Heroku.", **labelled), TALK[-1]])
    well.correct(about("Heroku", well).id, object="Render", user_id="u1")
    well.export_tables(out)
    facts = read(out, "facts").sort("user_id").select("project", "metadata").rows()
    assert [(project, json.loads(metadata)) for project, metadata in facts] == [
        *(2 * [("shop", {"ticket": "T-1"})]),
        (None, {}),
    ]
    assert read(out, "events").filter(content="We deploy to Heroku.")["project"].item() == "shop"


def test_keyed_facts_and_their_events_have_a_key_and_a_value(well, out):
    well.ingest([TALK[0]])
    well.set_fact("plan", "Pro", user_id="u1", occurred_at="2025-02-01")
    well.set_fact("plan", None, user_id="u1", occurred_at="2025-03-01")
    well.export_tables(out)
    facts, events = read(out, "facts").sort("valid_from"), read(out, "events").sort("occurred_at")
    assert facts.select("key", "value", "valid_to").rows() == [
        (None, None, None),
        ("plan", "Pro", at("2025-03-01")),
        ("plan", "", at("2025-03-01")),
    ]
    assert events.select("key", "value").rows() == [(None, None), ("plan", "Pro"), ("plan", "")]


def test_empty_tables_have_the_same_schema(well, out):
    assert well.export_tables(out).rows == dict.fromkeys(NAMES, 0)
    empty = {name: read(out, name).schema for name in NAMES}
    well.ingest([*TALK, COFFEE, PLUMBER])
    assert all(well.export_tables(out).rows.values())
    assert {name: read(out, name).schema for name in NAMES} == empty
    types = [empty["facts"][n] for n in ("valid_to", "happens_on", "sources", "pinned", "shard")]
    assert types == [pl.Datetime("us", "UTC"), pl.Date, pl.List(pl.String), pl.Boolean, pl.Int64]


def test_next_export_drops_an_erased_user_and_leaves_other_files(well, out):
    well.ingest([*TALK, COFFEE, PLUMBER])
    first = well.export_tables(out)
    key = read(out, "facts").filter(user_id="u1")["user_key"][0]
    (out / "facts" / "notes.txt").write_text("mine")
    assert well.changes(first.cursor).items == ()
    well.erase(user_id="u1")
    assert only(well.changes(first.cursor).items).user_key == key
    well.export_tables(out)
    assert {user for name in NAMES for user in read(out, name)["user_id"]} == {"u2"}
    assert files_in(out).keys() == {"facts/notes.txt", *(f"{n}/{n}.parquet" for n in NAMES)}


def test_rows_of_a_space_name_it(well, out):
    well.grant("family", user_id="u1")
    well.ingest([TALK[0] | {"space": "family"}])
    well.export_tables(out)
    assert read(out, "facts").select("user_id", "space").rows() == [(None, "family")]
    assert read(out, "events").select("user_id", "space").rows() == [("u1", "family")]


def test_export_that_fails_leaves_the_last_one_whole(well, out):
    def cut_short():
        yield next(well.table_lines())
        raise TransientError("The server went away.")

    well.export_tables(out)
    before = files_in(out)
    well.ingest(TALK)
    with pytest.raises(TransientError):
        write_tables(cut_short(), out)
    assert files_in(out) == before
    with pytest.raises(LorewellError, match="Cannot use"):
        well.export_tables(out / "facts" / "facts.parquet")


def test_rows_come_in_small_lines_from_one_moment_and_hold_up_no_purge(home, out, monkeypatch):
    monkeypatch.setattr(tables, "_LINE_ROWS", 10)
    days = (str(date(2025, 1, 1) + timedelta(n)) for n in range(45))
    with Lorewell(home, shards=1, encoder=BagEncoder()) as well:
        well.ingest([TALK[0], *(said(day, "Be brief.", "system") for day in days)])
        lines = well.table_lines()
        first = next(lines)
        well.erase(user_id="u1")
        assert well.purge().files
        taken = [first, *lines]
        assert max(len(json.loads(line).get("rows", ())) for line in taken) == 10
        report = write_tables(taken, out)
        assert (report.rows["events"], report.rows["facts"]) == (46, 1)
        assert only(well.changes(report.cursor).items).action == "erased"


def test_key_of_a_tenant_exports_that_tenant_alone(well, out):
    well.ingest([*TALK, COFFEE, PLUMBER])
    with served(well) as url:

        def client(role, **bounds):
            return Lorewell(url, api_key=well.create_key(role, tenant="shop", **bounds).secret)

        with client("admin") as shop:
            report = shop.export_tables(out)
            assert {tenant for name in NAMES for tenant in read(out, name)["tenant"]} == {"shop"}
            assert shop.changes(report.cursor).items == ()
            with pytest.raises(AccessError, match="another tenant"):
                shop.export_tables(out, tenant="club")
            with pytest.raises(InvalidInputError, match="shards are 0 to 1"):
                next(shop.table_lines(shard=2))
        for refused in (client("read"), client("admin", user_id="u2")):
            with refused, pytest.raises(AccessError):
                refused.export_tables(out)


def test_shard_that_moves_during_an_export_is_in_it_once(pair, out):  # noqa: F811
    pair.well.ingest([*EVENTS[8:], *(COFFEE | {"user_id": user} for user in USERS)])
    lines = pair.well.table_lines()
    first = next(lines)
    pair.move(1, "b")
    report = write_tables([first, *lines], out)
    assert sorted(read(out, "events")["user_id"]) == sorted(3 * USERS)
    assert sorted(read(out, "amounts")["user_id"]) == sorted(USERS)
    assert pair.well.changes(report.cursor).items == ()


def test_commands_export_and_page(home, out):
    def run(*words):
        result = CliRunner().invoke(app, [*map(str, words)], env={"COLUMNS": "200"})
        assert result.exit_code == 0, result.output
        return result.output

    with Lorewell(home, shards=1, encoder=BagEncoder()) as well:
        well.ingest(TALK)
    cursor = run("export-tables", out, "--tenant", "shop").split()[-1]
    assert len(read(out, "facts")) == 1
    assert "Nothing new" in run("changes", "--tenant", "shop", "--after", cursor)
    page = json.loads(run("changes", "--limit", 1, "--json"))
    assert only(page["items"])["user_id"] == "u1"
    assert "superseded" in run("changes", "--after", page["cursor"])
