"""What the embedded, the remote and the async client have in common."""

import asyncio
import inspect
import json
from datetime import UTC, datetime
from functools import partial

import pytest

from lorewell import AsyncLorewell, InvalidInputError, Lorewell, NotFoundError
from lorewell.http.backend.backend import HttpBackend
from lorewell.http.operations import OPERATIONS
from lorewell.schemas.events.rows import Row
from lorewell.service.backend import LocalBackend

from support.fake_llm import FakeLLM, fact, knowing
from support.servers import over_http, served
from support.talk import about, at, only, said

pytestmark = pytest.mark.both_ways

BEES = said("2026-03-02", "I keep bees.")


def test_every_local_method_is_on_the_client_and_can_be_called_over_http():
    local = {name for name in dir(LocalBackend) if not name.startswith("_")}
    assert local - set(dir(Lorewell)) == {"call", "take_in"}
    assert local - OPERATIONS.keys() - set(dir(HttpBackend)) == {"restore"}
    for name in local.intersection(dir(HttpBackend)):
        ours, theirs = getattr(LocalBackend, name), getattr(HttpBackend, name)
        assert inspect.signature(ours) == inspect.signature(theirs), name


def test_each_write_has_an_id_whose_status_can_be_read(well):
    broken = {"event_id": "e9", "user_id": "u1", "content": "hi", "role": "wizard"}
    report = well.ingest([BEES, {"user_id": "u1", "content": "I live in Ghent."}, broken])
    given, derived, none = report.event_ids
    assert (given, none) == (BEES["event_id"], None)
    assert about("Ghent", well).sources == (derived,)
    assert well.write_status(derived, user_id="u1").state == "done"
    assert well.write_status(derived, user_id="u2", wait=0.05).state == "unknown"
    assert well.write_status("e9", user_id="u1").letter_id == only(report.rejections).letter_id
    with pytest.raises(InvalidInputError, match="wait"):
        well.write_status(given, user_id="u1", wait=3600)


def test_write_is_stored_until_the_llm_has_read_it(home):
    with (
        FakeLLM(knowing(fact("I keep bees", "has", "bees", "User keeps bees."))) as llm,
        Lorewell(home, llm_url=llm.url, llm_model="fake") as well,
    ):
        [event_id] = well.ingest([BEES]).event_ids
        assert well.write_status(event_id, user_id="u1").state == "stored"
        with over_http(well, llm_interval=0.05) as remote:
            assert remote.write_status(event_id, user_id="u1", wait=60).state == "done"


def test_rows_keep_their_place_their_problem_and_their_server(well):
    report = well.ingest_rows(
        [
            Row("topic", "offset 1", '{"user_id": "u1", "content": "cut', "is not valid JSON"),
            Row("topic", "offset 2", {"user_id": "u1", "content": "\ud83d"}, "has two times"),
            Row("topic", "offset 3", {"user_id": "u\ud83d", "content": "hi"}),
            Row("topic", "offset 4", {"user_id": "u1", "content": "I keep bees \ud83d"}),
        ]
    )
    assert (report.accepted, report.rejected) == (1, 3)
    letters = {letter.place: letter for letter in well.dead_letters()}
    assert letters["offset 1"].cause == "is not valid JSON"
    assert (letters["offset 2"].scope.user_id, letters["offset 2"].replayable) == ("u1", False)
    assert well.recall("bees \ud83d", user_id="u1").items
    assert well.erase(user_id="u1").dead_letters == 2


def test_ids_are_the_same_however_a_source_is_cut_into_requests(tmp_path):
    events = [{"user_id": "u1", "role": "system", "content": "yes " * 50}] * 700
    with Lorewell(tmp_path / "a") as embedded, Lorewell(tmp_path / "b") as other:
        expected = embedded.ingest(events)
        with over_http(other, max_request_mb=0.05) as remote:
            assert remote.ingest(events) == expected
            assert remote.ingest(events).duplicates == 700


def test_event_over_the_servers_limit_is_parked_and_blocks_no_other(home):
    with Lorewell(home) as well, over_http(well, max_request_mb=0.05) as remote:
        report = remote.ingest([said("2026-03-01", "word " * 20_000), BEES])
        assert (report.accepted, report.rejected) == (1, 1)
        assert only(remote.dead_letters()).scope.user_id == "u1"


@pytest.mark.parametrize(
    "excess",
    [
        {"content": "word " * 20_000},
        {"content": "word " * 20_000, "role": "wizard"},
        {"metadata": {"session_id": "other", "deep": json.loads("[" * 40 + "]" * 40)}},
    ],
    ids=["large", "large and wrong", "deep"],
)
def test_event_past_a_limit_is_still_found_by_its_ids_and_its_time(home, excess):
    event = BEES | {"event_id": "e1", "session_id": "s1", "occurred_at": at("2026-03-02")} | excess
    with Lorewell(home, shards=1) as well, over_http(well, max_request_mb=0.05) as remote:
        for user, part in {"a": {"session_id": "s1"}, "b": {"event_id": "e1"}}.items():
            assert remote.ingest([event | {"user_id": user}]).rejected == 1
            assert remote.write_status("e1", user_id=user).state == "failed"
            assert remote.erase(user_id=user, **part).dead_letters == 1
        remote.erase(user_id="c")
        assert remote.ingest([event | {"user_id": "c"}]).erased == 1
        assert remote.dead_letters() == []


def test_broken_row_over_the_servers_limit_keeps_the_ids_at_its_end(home):
    text = '{"content": "' + "word " * 20_000 + '", "user_id": "u1", "session_id": "s1"'
    with Lorewell(home, shards=1) as well, over_http(well, max_request_mb=0.05) as remote:
        remote.ingest_rows([Row("topic", "offset 1", text, "is not valid JSON")])
        assert remote.erase(user_id="u1", session_id="s1").dead_letters == 1


def test_backup_and_export_work_on_a_live_store(well, tmp_path):
    well.ingest([said("2026-03-02", "I keep bees.\u2028And hens.")])
    well.backup(tmp_path / "copy")
    assert Lorewell.restore(tmp_path / "copy", tmp_path / "restored").events == 1
    well.export(tmp_path / "all.jsonl")
    with Lorewell(tmp_path / "other") as other, over_http(other) as remote:
        assert remote.import_file(tmp_path / "all.jsonl").users == 1
        assert remote.facts(user_id="u1") == well.facts(user_id="u1")
    with pytest.raises(NotFoundError):
        well.export(tmp_path / "none.jsonl", user_id="nobody")
    assert not list(tmp_path.glob("none*"))


def test_events_that_a_segment_cites_can_be_fetched_back(well):
    events = [BEES, said("2026-03-01", "I live in Ghent.")]
    well.ingest(events)
    segments = well.compress([*events, {"content": "Hello."}]).segments
    cited = [source for segment in segments for source in segment.sources]
    found = well.events(cited, user_id="u1")
    assert [event.content for event in found] == ["I keep bees.", "I live in Ghent."]
    assert well.events(cited, user_id="u2") == well.events([], user_id="u1") == []
    with pytest.raises(InvalidInputError):
        well.events(cited[0], user_id="u1")


def test_mistakes_raise_the_same_errors(well):
    with pytest.raises(TypeError):
        well.facts(user="u1")
    for wrong in ({"user_id": ""}, {"user_id": None}, {"user_id": "u1", "space": ""}):
        with pytest.raises(InvalidInputError):
            well.facts(**wrong)
    with pytest.raises(InvalidInputError, match="as_of"):
        well.facts(user_id="u1", as_of=datetime.now(UTC).replace(tzinfo=None))


def test_address_is_checked_and_takes_no_setting_of_the_servers():
    with pytest.raises(InvalidInputError, match="address"):
        Lorewell("http://")
    with pytest.raises(InvalidInputError, match="encoder"):
        Lorewell("http://127.0.0.1:8420", encoder="multilingual")


def test_async_client_has_every_method_for_a_folder_or_an_address(home):
    async def use(where, user):
        async with AsyncLorewell(where) as well:
            users = [f"{user}{n}" for n in range(4)]
            await asyncio.gather(*(well.ingest([BEES | {"user_id": each}]) for each in users))
            assert (await well.recall("bees", user_id=users[0])).items
            assert (await well.erase(user_id=users[0])).events == 1
            with pytest.raises(NotFoundError):
                await well.get("nothing", user_id=users[0])
            assert not hasattr(well, "nothing")

    asyncio.run(use(home, "near"))
    with Lorewell(home) as owner, served(owner) as url:
        asyncio.run(use(url, "far"))


def test_name_that_is_not_unicode_is_invalid_input(well, tmp_path):
    bad = "x\ud83d"
    for call in [
        *(partial(it, bad, user_id="u1") for it in (well.get, well.history, well.sources)),
        *(partial(it, bad, user_id="u1") for it in (well.pin, well.undo, well.write_status)),
        *(partial(it, bad) for it in (well.grants, well.replay, well.discard)),
        *(partial(well.backup, tmp_path / name) for name in (bad, "x\0")),
        partial(well.events, [bad], user_id="u1"),
        partial(well.recall, "bees", user_id="u1", session_id=bad),
        partial(well.grants, tenant=bad),
        partial(well.set_ranker, None, tenant=bad),
        partial(well.create_key, "read", name=bad),
        partial(well.ingest_rows, [Row("topic", bad, 5)]),
        partial(Lorewell.restore, "x\0", tmp_path / "new"),
    ]:
        with pytest.raises(InvalidInputError):
            call()
