"""A replayed row is taken as it would have been when it first arrived."""

import json

import pytest

from support.talk import only

pytestmark = pytest.mark.both_ways

PORTO = {"user_id": "u1", "content": "I live in Porto."}
GHENT = {"user_id": "u1", "content": "I live in Ghent."}
BAD = {"role": "wizard"}


def home_of(well):
    return only(well.facts(user_id="u1")).object


def saved(path, *rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_undated_letter_keeps_the_time_of_its_arrival(well):
    well.ingest([PORTO | BAD])
    well.ingest([GHENT])
    assert well.replay(only(well.dead_letters()).id, PORTO).accepted == 1
    assert home_of(well) == "Ghent"


@pytest.mark.parametrize(
    ("rows", "town"), [([PORTO | BAD, GHENT], "Ghent"), ([GHENT, PORTO | BAD], "Porto")]
)
def test_undated_letter_keeps_its_place_among_its_neighbours(well, rows, town):
    well.ingest(rows)
    well.replay(only(well.dead_letters()).id, PORTO)
    assert home_of(well) == town


def test_letter_replayed_as_it_is_keeps_its_time_through_failed_tries(well):
    well.ingest([PORTO | {"space": "family"}])
    letter = only(well.dead_letters())
    assert well.replay(letter.id).rejected == 1
    well.grant("family", user_id="u1")
    well.ingest([GHENT | {"space": "family"}])
    assert well.replay(letter.id).accepted == 1
    assert only(well.facts(user_id="u1", space="family")).object == "Ghent"


def test_importing_again_does_not_make_a_letter_younger(well, tmp_path):
    path = saved(tmp_path / "old.jsonl", PORTO | BAD)
    well.ingest_file(path)
    well.ingest([GHENT])
    well.ingest_file(path)
    well.replay(only(well.dead_letters()).id, PORTO)
    assert home_of(well) == "Ghent"


def test_row_that_was_replayed_is_not_added_again_from_the_mended_file(well, tmp_path):
    well.ingest_file(saved(tmp_path / "old.jsonl", GHENT, PORTO | BAD))
    well.replay(only(well.dead_letters()).id, PORTO)
    assert well.ingest_file(saved(tmp_path / "old.jsonl", GHENT, PORTO)).accepted == 0


def test_letter_with_words_that_were_said_before_is_no_duplicate(well):
    for row in (PORTO, GHENT, PORTO | BAD):
        well.ingest([row])
    assert well.replay(only(well.dead_letters()).id, PORTO).accepted == 1
    assert home_of(well) == "Porto"


def test_edit_that_is_rejected_leaves_the_letter_as_it_was(well):
    well.ingest([PORTO | BAD])
    letter = only(well.dead_letters())
    rejection = only(well.replay(letter.id, {"user_id": "u1"}).rejections)
    assert (rejection.letter_id, rejection.cause) == (letter.id, "content is required")
    assert well.dead_letters() == [letter]


def test_edit_does_not_bring_in_what_an_erased_user_said_before(well):
    well.ingest([{"content": PORTO["content"]}])
    well.erase(user_id="u1")
    report = well.replay(only(well.dead_letters()).id, PORTO)
    assert (report.accepted, report.erased, well.dead_letters()) == (0, 1, [])
