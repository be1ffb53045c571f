"""Edits by people, and export and import."""

import pytest

from lorewell import InvalidInputError, Lorewell, NewerFormatError, NotFoundError

from support.talk import about, at, only, said, state, texts

pytestmark = pytest.mark.both_ways


@pytest.fixture(autouse=True)
def _two_addresses(well):
    well.ingest([said("2025-01-10", "I live in Porto."), said("2025-09-01", "I moved to Ghent.")])


def test_added_fact_keeps_its_wording_and_takes_part_in_updates(well):
    added = well.add("User lives in Tartu", user_id="u1")
    assert well.facts(user_id="u1") == [added]
    assert (added.text, added.predicate, added.confidence) == ("User lives in Tartu", "lives_in", 1)
    assert only(well.sources(added.id, user_id="u1")).content == added.text


def test_added_fact_can_expire(well):
    well.add("The gate code changes weekly", user_id="u1", expires=at("2100-01-01"))
    assert len(well.facts(user_id="u1", as_of=at("2099-12-31"))) == 2
    assert len(well.facts(user_id="u1", as_of=at("2100-01-01"))) == 1


@pytest.mark.parametrize("text", ["User lives in Bruges.", "Home is a barge near the station"])
def test_correction_supersedes_and_can_be_undone(well, text):
    ghent = about("Ghent", well)
    corrected = well.correct(ghent.id, text, user_id="u1")
    assert texts(well.facts(user_id="u1")) == [text]
    assert well.get(ghent.id, user_id="u1").superseded_by == corrected.id
    well.undo(only(well.history(corrected.id, user_id="u1")).id, user_id="u1")
    assert well.facts(user_id="u1") == [ghent]


def test_delete_hides_the_fact_and_its_words_through_replays_and_nights_until_undone(well):
    before = well.facts(user_id="u1", history=True)
    changes = well.delete(about("Ghent", well).id, user_id="u1")
    assert well.delete(changes[0].memory_id, user_id="u1") == []
    well.ingest([said("2025-09-01", "I moved to Ghent.")])
    well.nightly(at("2025-10-01"))
    assert "Ghent" not in well.recall("Ghent", user_id="u1", history=True).context
    well.undo(changes[0].id, user_id="u1")
    assert well.facts(user_id="u1", history=True) == before


def test_history_tells_each_change_and_its_cause(well):
    ghent = about("Ghent", well)
    well.pin(ghent.id, user_id="u1")
    assert well.get(ghent.id, user_id="u1").pinned
    well.unpin(ghent.id, user_id="u1")
    assert [(change.action, change.cause) for change in well.history(ghent.id, user_id="u1")] == [
        ("created", f"said in event {ghent.sources[0]}"),
        ("pinned", "pinned by hand"),
        ("unpinned", "unpinned by hand"),
    ]


@pytest.mark.parametrize("text", ["", "  ", "x" * 2001, None, 7])
def test_unusable_text_is_refused(well, text):
    with pytest.raises(InvalidInputError):
        well.add(text, user_id="u1")


def test_export_of_one_user_carries_edits_and_nobody_else(well, tmp_path):
    well.ingest([said("2025-01-10", "I keep bees.", user_id="u2")])
    changes = well.delete(about("Ghent", well).id, user_id="u1")
    well.export(tmp_path / "u1.jsonl", user_id="u1")
    assert well.import_file(tmp_path / "u1.jsonl").skipped_users == 1
    with Lorewell(tmp_path / "copy") as copy:
        copy.import_file(tmp_path / "u1.jsonl")
        assert (state(copy), copy.status().users) == (state(well), 1)
        copy.undo(changes[0].id, user_id="u1")
        assert "Ghent" in copy.recall("where do I live?", user_id="u1").items[0].text
    with pytest.raises(NotFoundError):
        well.export(tmp_path / "u3.jsonl", user_id="u3")


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda text: text[:-50], InvalidInputError),
        (lambda text: text.splitlines()[0], InvalidInputError),
        (lambda text: '{"user_id": "u1", "content": "hi"}', InvalidInputError),
        (lambda text: text.replace('_export":', '_export":9'), NewerFormatError),
    ],
)
def test_damaged_export_is_refused_before_anything_is_written(well, tmp_path, damage, error):
    well.export(path := tmp_path / "all.jsonl")
    path.write_text(damage(path.read_text()))
    with Lorewell(tmp_path / "copy") as copy:
        with pytest.raises(error):
            copy.import_file(path)
        assert copy.status().users == 0
