"""Turns from a wrong clock, and facts that are true only of the day on which they were said."""

from itertools import permutations

import pytest

from lorewell import Lorewell

from support.talk import about, at, only, said, state

CORK = said("2936-01-01", "I live in Cork.")
TURIN = said("2026-03-01", "I moved to Turin.")


def lines(well, question):
    messages = well.prompt(question, user_id="u1").messages
    return [line for it in messages for line in it["content"].splitlines() if line.startswith("- ")]


def home_of(well):
    return only(fact for fact in well.facts(user_id="u1") if fact.predicate == "lives_in")


@pytest.mark.both_ways
@pytest.mark.parametrize(
    ("ahead", "real"),
    [
        ("I live in Cork.", "I moved to Turin."),
        ("I moved to Cork last week.", "I live in Turin."),
        ("I work at Cork.", "I work at Turin."),
    ],
)
def test_turn_dated_in_the_future_does_not_beat_a_real_one(well, ahead, real):
    well.ingest([said("2936-01-01", ahead), said("2026-03-01", real)])
    assert only(well.facts(user_id="u1")).object == "Turin"
    assert only(well.facts(user_id="u1", as_of=at("2026-03-02"))).object == "Turin"
    *earlier, last = lines(well, "Where do I live and work?")
    assert "Turin" in last
    assert all(line.startswith("- [date unknown") for line in earlier if "Cork" in line)
    assert well.nightly().held == ()


def test_order_and_batching_do_not_matter(tmp_path):
    events = [CORK, TURIN, said("2937-01-01", "I live in Bonn.")]
    outcomes = []
    for n, batches in enumerate([[events], *([[e] for e in it] for it in permutations(events))]):
        with Lorewell(tmp_path / str(n), shards=1) as well:
            for batch in batches:
                well.ingest(batch)
            assert home_of(well).object == "Turin"
            outcomes.append(state(well))
    assert all(outcome == outcomes[0] for outcome in outcomes)


def test_turns_of_one_wrong_clock_keep_their_order(well):
    well.ingest([said("2937-01-01", "I live in Bonn."), CORK])
    assert home_of(well).object == "Bonn"
    assert "- [date unknown] User lives in Bonn." in lines(well, "thanks")


def test_correction_does_not_catch_the_wrong_clock(well):
    well.ingest([CORK])
    well.correct(home_of(well).id, "Lisbon", user_id="u1")
    assert home_of(well).object == "Lisbon"
    well.ingest([{"user_id": "u1", "content": "I live in Turin."}])
    assert home_of(well).object == "Turin"


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("I'm 34 years old.", "34"),
        ("I weigh 80 kg.", "80"),
        ("I'm 180 cm tall.", "180"),
        ("My son is 7 years old.", "7 years"),
        ("I'm planning to learn Welsh.", "Welsh"),
    ],
)
def test_what_passes_is_told_with_the_day_on_which_it_was_last_said(well, text, word):
    for day in ("2023-05-01", "2023-06-01"):
        well.ingest([said(day, text), said(day, "I live in Porto.")])
    well.pin(about(word, well).id, user_id="u1")
    well.nightly(at("2023-06-02"))
    fact = about(word, well)
    assert lines(well, "thanks") == [
        "- [2023-05-01] User lives in Porto.",
        f"- [2023-06-01, as of then] {fact.text}",
    ]
    profile = only(it.text for it in well.summaries(user_id="u1") if it.level == "profile")
    assert f"{fact.text.removesuffix('.')} (as of 2023-06-01)." in profile
    assert "User lives in Porto." in profile
