"""Turns with neither id nor time: which are retries, and which were really said again."""

import json

import pytest

from lorewell.tasks.ingest.run import BATCH_CHARS, BATCH_ROWS

from support.talk import only

pytestmark = pytest.mark.both_ways

PORTO, GHENT = "I live in Porto.", "I live in Ghent."


def turn(content, role="user", **fields):
    return {"user_id": "u1", "role": role, "content": content, **fields}


def home_of(well, **options):
    return only(well.facts(user_id="u1", **options)).object


@pytest.mark.parametrize("around", [[], [turn("Hello.")]])
def test_words_said_again_after_others_are_a_new_turn(well, around):
    for text in (PORTO, GHENT, PORTO, GHENT, PORTO):
        assert well.ingest([*around, turn(text)]).accepted == len(around) + 1
        assert home_of(well) in text


def test_retry_of_the_latest_call_adds_nothing_and_gets_the_same_ids(well):
    call = [turn(PORTO), turn("Noted.", "assistant")]
    first = well.ingest(call)
    well.ingest([turn(GHENT)])
    again = well.ingest(call)
    well.ingest([turn(GHENT, user_id="someone else")])
    retry = well.ingest(call)
    assert (again.accepted, retry.accepted, retry.duplicates) == (2, 0, 2)
    assert first.event_ids != again.event_ids == retry.event_ids
    assert [it.content for it in well.events(again.event_ids, user_id="u1")] == [PORTO, "Noted."]


@pytest.mark.parametrize("reply", [{}, {"event_id": "r2"}])
def test_call_that_only_opens_like_the_latest_is_new(well, reply):
    well.ingest([turn("yes"), turn("Booked.", "assistant")])
    call = [turn("yes"), turn("Paid.", "assistant", **reply)]
    assert (well.ingest(call).accepted, well.ingest(call).accepted) == (2, 0)


def test_call_that_is_the_start_of_the_latest_is_new(well):
    well.ingest([turn(PORTO), turn(GHENT)])
    well.ingest([turn(PORTO)])
    assert home_of(well) == "Porto"


def test_conversation_that_is_sent_whole_each_time_adds_only_its_end(well):
    history = [turn(text) for text in ("Hello.", PORTO, "yes", GHENT, "yes")]
    assert [well.ingest(history[:end]).accepted for end in (1, 3, 5)] == [1, 2, 2]


def test_retry_of_a_call_with_a_long_turn_adds_nothing(well):
    call = [turn("x" * BATCH_CHARS, "tool"), turn(PORTO)]
    assert (well.ingest(call).accepted, well.ingest(call).accepted) == (2, 0)


def test_words_said_again_in_a_space_are_a_new_turn(well):
    well.grant("family", user_id="u1")
    reports = [well.ingest([turn(it, space="family")]) for it in (PORTO, GHENT, PORTO, PORTO)]
    assert [report.accepted for report in reports] == [1, 1, 1, 0]
    assert home_of(well, space="family") == "Porto"
    assert well.write_status(*reports[2].event_ids, user_id="u1", space="family").state == "done"


def test_file_or_long_history_adds_nothing_whatever_was_said_since(well, tmp_path):
    (path := tmp_path / "old.jsonl").write_text(json.dumps(turn(PORTO)))
    history = [turn(f"Result {number}", "tool") for number in range(BATCH_ROWS + 1)]
    well.ingest_file(path)
    well.ingest(history)
    well.ingest([turn(GHENT)])
    assert (well.ingest_file(path).accepted, well.ingest(history).accepted) == (0, 0)
    assert home_of(well) == "Ghent"


@pytest.mark.parametrize("reply", [[], [turn("Noted.", "assistant")]])
def test_user_who_returns_after_an_erasure_may_say_the_same(well, reply):
    call = [turn(PORTO), *reply]
    for _ in range(3):
        assert (well.ingest(call).accepted, well.ingest(call).accepted) == (len(call), 0)
        assert home_of(well) == "Porto"
        well.erase(user_id="u1")


def test_history_sent_again_does_not_bring_back_a_turn_that_was_erased(well):
    history = [turn("Hello."), turn(PORTO), turn("Thanks.")]
    well.erase(user_id="u1", event_id=well.ingest(history).event_ids[1])
    report = well.ingest([*history, turn("Bye.")])
    assert (report.accepted, report.erased, well.facts(user_id="u1")) == (1, 1, [])
