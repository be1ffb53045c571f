"""`LorewellStore` against LangGraph's own store, and what becomes of its items in Lorewell."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from langgraph.store.base import Item, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph_programs import AWKWARD, NOTES, PROGRAMS

from lorewell import AccessError, AsyncLorewell, InvalidInputError, Lorewell
from lorewell.integrations.langgraph import LorewellStore
from lorewell.schemas.events.event import Scope

from support.disk import on_disk, uncompressed  # noqa: F401
from support.reached import any_well  # noqa: F401
from support.servers import served
from support.talk import BagEncoder, only, said

PET = {"text": "My puppy Zanzibar chews shoes."}


@pytest.fixture(scope="module")
def encode(tmp_path_factory):
    with Lorewell(tmp_path_factory.mktemp("encoder"), shards=1) as well:
        encoder = well._services.encoders.configured()
    return lambda texts: encoder.encode(texts).tolist()


def seen(result, near=float):
    """The value's repr tells 1 from 1.0, and shows the order of keys."""
    if isinstance(result, Item):
        assert result.created_at.utcoffset() == result.updated_at.utcoffset() == timedelta()
        score = getattr(result, "score", None)
        return type(result), result.namespace, result.key, repr(result.value), score and near(score)
    if isinstance(result, list | tuple):
        return type(result)(seen(each, near) for each in result)
    return result


def keys(items):
    return [item.key for item in items]


def test_programs_see_what_they_see_in_langgraphs_own_store(any_well, encode):  # noqa: F811
    for program in PROGRAMS:
        theirs = list(program(InMemoryStore(index={"embed": encode, "dims": 384})))
        ours = list(program(LorewellStore(any_well)))
        assert seen(ours) == seen(theirs, near=partial(pytest.approx, abs=1e-3)), program.__name__
        for user_id in ("ana", "ben"):
            any_well.erase(user_id=user_id)


def test_cluster_of_these_tests_has_ana_and_ben_apart(home):
    with Lorewell(home, shards=2) as well:
        shard_of = well._services.store.shards.holdings.shard_map.shard_of
        assert shard_of(Scope(user_id="ana")) != shard_of(Scope(user_id="ben"))


class TestIntendedDifferences:
    def test_update_keeps_the_time_of_creation(self, well):
        store = LorewellStore(well)
        store.put(NOTES, "k", {"n": 1})
        first = store.get(NOTES, "k")
        store.put(NOTES, "k", {"n": 2})
        second = store.get(NOTES, "k")
        assert first.created_at == second.created_at < second.updated_at

    @pytest.mark.both_ways
    def test_value_that_json_would_change_is_refused_and_its_batch_with_it(self, well):
        store, deep = LorewellStore(well), {}
        for _ in range(40):
            deep = {"in": deep}
        for bad in (datetime.now(UTC), float("nan"), {1: 2}, {"s"}, b"b", "\ud83d", deep):
            with pytest.raises(InvalidInputError, match="value"):
                store.batch([PutOp(NOTES, "good", {}), PutOp(NOTES, "bad", {"v": bad})])
        assert store.search(NOTES) == []
        store.put(NOTES, "k", {"pair": (1, 2)})
        assert store.get(NOTES, "k").value == {"pair": [1, 2]}

    def test_range_passes_over_other_types_and_orders_text(self, well):
        store = LorewellStore(well)
        for key, value in {"a": {}, "b": {"at": "2026-01-01"}, "c": {"at": "2024-01-01"}}.items():
            store.put(NOTES, key, value, index=False)
        assert keys(store.search(NOTES, filter={"at": {"$gt": "2025-06-01"}})) == ["b"]
        assert store.search(NOTES, filter={"at": {"$gt": 3}}) == []

    def test_namespace_with_no_item_is_not_listed(self, well):
        store = LorewellStore(well)
        store.put(NOTES, "k", {})
        store.delete(NOTES, "k")
        store.get(("ben",), "k")
        store.delete(("cy",), "k")
        assert store.list_namespaces() == []
        assert well.status().users == 1

    def test_items_with_no_text_are_paged_once(self, well):
        store = LorewellStore(well)
        for key in "abc":
            store.put(NOTES, key, PET, index=None if key == "c" else False)
        pages = [store.search(NOTES, query="dog", limit=1, offset=at) for at in range(4)]
        assert list(map(keys, pages)) == [["c"], ["a"], ["b"], []]

    def test_end_of_a_long_text_is_found(self, well):
        store = LorewellStore(well, fields=["text"])
        store.put(
            NOTES, "long", {"text": "Taxes are due in May. " * 80 + "\n\n" + "My dog barks. " * 120}
        )
        store.put(NOTES, "short", {"text": "I like trains.", "unread": "dog"})
        assert keys(store.search(NOTES, query="dog")) == ["long", "short"]


class TestLifecycle:
    def test_erasing_a_user_takes_their_items_and_no_others(self, any_well):  # noqa: F811
        store = LorewellStore(any_well, user_at=1)
        for namespace in [
            ("memories", "ana"),
            ("drafts", "ana", "x"),
            ("memories", "ben"),
            ("all",),
        ]:
            store.put(namespace, "k", PET)
        assert len(store.search(("memories",), query="dog")) == 2
        assert any_well.erase(user_id="ana").saved_values == 2
        assert store.list_namespaces() == [("all",), ("memories", "ben")]
        store.put(("memories", "ana"), "new", PET)
        assert keys(store.search(("memories", "ana"), query="dog")) == ["new"]

    @pytest.mark.usefixtures("uncompressed")
    def test_erased_item_leaves_the_disk_even_if_it_was_deleted_first(self, home, well):
        store = LorewellStore(well)
        store.put(NOTES, "k", PET)
        store.delete(NOTES, "k")
        assert on_disk(home, "Zanzibar")
        well.erase(user_id="ana")
        well.purge()
        assert not on_disk(home, "Zanzibar")

    def test_erasing_the_last_event_keeps_the_items(self, well):
        store = LorewellStore(well)
        store.put(NOTES, "k", PET)
        well.ingest([said("2025-01-10", "I live in Porto.", user_id="ana", session_id="s")])
        well.recall("Is Porto my home?", user_id="ana")
        assert well.erase(user_id="ana", session_id="s").saved_values == 0
        assert only(store.search(NOTES, query="dog")).score > 0.2
        assert b"Porto" not in b"".join(well.export_lines(user_id="ana"))

    def test_items_are_no_memories_and_outlast_a_night(self, well):
        store = LorewellStore(well)
        store.put(NOTES, "k", PET)
        assert well.nightly().held == ()
        assert only(store.search(NOTES, query="dog")).score > 0.2
        assert well.recall("puppy", user_id="ana").items == ()

    @pytest.mark.both_ways
    def test_export_carries_them_to_another_store(self, well, tmp_path):
        LorewellStore(well).put(NOTES, "k", AWKWARD)
        well.export(tmp_path / "all.jsonl")
        with Lorewell(tmp_path / "other", shards=1) as other:
            assert other.import_file(tmp_path / "all.jsonl").users == 1
            assert LorewellStore(other).get(NOTES, "k") == LorewellStore(well).get(NOTES, "k")
            assert repr(LorewellStore(other).get(NOTES, "k").value) == repr(AWKWARD)
            assert only(LorewellStore(other).search(NOTES, query="bee")).score
        well.erase(user_id="ana")
        assert well.import_file(tmp_path / "all.jsonl").users == 0

    def test_restore_brings_them_back_unless_their_user_was_erased(self, home, tmp_path):
        with Lorewell(home, shards=1) as well:
            for user_id in ("ana", "ben"):
                LorewellStore(well).put((user_id,), "k", PET)
            well.backup(tmp_path / "backup")
            well.erase(user_id="ana")
            LorewellStore(well).delete(("ben",), "k")
        Lorewell.restore(tmp_path / "backup", home)
        with Lorewell(home) as well:
            assert only(LorewellStore(well).search((), query="dog")).namespace == ("ben",)

    def test_new_encoder_reads_them_again(self, home):
        with Lorewell(home, shards=1, encoder=BagEncoder()) as well:
            LorewellStore(well, fields="text").put(NOTES, "k", PET)
        with Lorewell(home, encoder=BagEncoder("other", 64)) as well:
            well.reindex()
            found = only(LorewellStore(well).search(NOTES, query=PET["text"]))
            assert found.score == pytest.approx(1, abs=1e-3)


def test_key_reaches_only_its_own_tenant_and_user(well):
    LorewellStore(well).put(NOTES, "k", {"of": "default"})
    for user_id in ("ana", "ben"):
        LorewellStore(well, tenant="acme").put((user_id, "own"), "k", {"of": user_id})
    tenants, anas = (
        well.create_key(["read", "publish"], tenant="acme", user_id=user_id).secret
        for user_id in (None, "ana")
    )
    with served(well) as url, Lorewell(url, api_key=tenants) as a, Lorewell(url, api_key=anas) as b:
        assert LorewellStore(a).list_namespaces() == [("ana", "own"), ("ben", "own")]
        store = LorewellStore(b)
        assert only(store.search(("ana",))).value == {"of": "ana"}
        assert store.list_namespaces(prefix=("ana",)) == [("ana", "own")]
        for beyond in (lambda: store.get(("ben", "own"), "k"), lambda: store.search(())):
            with pytest.raises(AccessError):
                beyond()


def test_async_client_serves_as_well(home):
    async def main():
        async with AsyncLorewell(home, shards=1) as well:
            await LorewellStore(well).aput(NOTES, "k", PET)
            return await well.get_value(NOTES, "k", user_id="ana")

    assert asyncio.run(main()).value == PET
