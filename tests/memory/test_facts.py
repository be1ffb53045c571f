"""What becomes a fact, and which fact is current."""

from datetime import UTC, date, datetime, timedelta
from itertools import permutations

import numpy as np
import pytest

from lorewell import Lorewell

from support.talk import about, at, only, said, state, texts

pytestmark = pytest.mark.both_ways

MOVES = [
    said("2025-01-10T12:00Z", "I live in Porto."),
    said("2025-09-01T12:00Z", "I've moved to Ghent."),
    said("2026-02-01T12:00Z", "I live in Tartu now."),
]
FERNWAY = [
    said("2026-03-01T08:00Z", "I work at Fernway as a nurse. I love olives."),
    said("2026-03-02T08:00Z", "I also run the Fernway chess club."),
    said("2026-03-03T08:00Z", "I take 5 mg of Zalto in the morning."),
    said("2026-03-04T08:00Z", "I take 15 mg of Zalto in the evening."),
    said("2026-03-05T08:00Z", "I can't stand olives any more."),
]


def test_only_the_allergy_is_a_fact(well):
    allergy = said("2026-03-02T09:03Z", "Oh, and I'm allergic to sesame.")
    well.ingest(
        [
            said("2026-03-02T09:00Z", "You are Pip, a shop helper. Be brief.", "system"),
            said("2026-03-02T09:01Z", "ping"),
            said(
                "2026-03-02T09:02Z",
                "Hang on, page is loading. If I owned a boat I'd never be home.",
            ),
            allergy,
        ]
    )
    fact = only(well.facts(user_id="u1", history=True))
    assert (fact.object, fact.sources) == ("sesame", (allergy["event_id"],))
    assert "Pip" not in well.recall("Who is Pip?", user_id="u1").context


def test_one_thing_said_three_ways_is_one_fact_in_one_place(well):
    well.ingest(
        [
            said("2026-03-02T09:00Z", "I don't eat meat."),
            said("2026-03-09T09:00Z", "I'm a vegetarian."),
            said("2026-03-16T09:00Z", "Vegetarian here, remember."),
        ]
    )
    well.nightly(at("2026-03-17"))
    fact = only(well.facts(user_id="u1"))
    assert len(fact.sources) == 3
    assert (fact.first_seen.date(), fact.last_confirmed.date()) == (
        date(2026, 3, 2),
        date(2026, 3, 16),
    )
    assert only(well.recall("am I vegetarian?", user_id="u1").items).id == fact.id
    before = state(well)
    assert well.nightly(at("2026-03-18")).changes == {}
    assert state(well) == before


def test_echoes_of_recall_neither_confirm_nor_revive(well):
    well.ingest([said("2026-03-01T09:00Z", "I have a cat named Miso.")])
    cat = about("Miso", well)
    block = well.recall("my cat", user_id="u1").context

    def echoes(day):
        for minute in range(50):
            when = f"2026-03-{day}T10:{minute:02}Z"
            yield said(when, f"{block} What is 12 x 12?")
            yield said(when, "(recall result) I have a cat named Miso", "tool")
            yield said(when, "144. Say hello to your cat Miso!", "assistant")

    well.ingest(echoes("02"))
    assert well.facts(user_id="u1") == [cat]
    well.delete(cat.id, user_id="u1")
    well.ingest([*echoes("03"), said("2026-03-04T09:00Z", f"{block} I play the oboe.")])
    assert "oboe" in only(well.facts(user_id="u1")).text


def test_facts_keep_their_subject_and_guesses_are_not_facts(well):
    well.ingest(
        [
            said("2026-03-02T10:00Z", "My brother hates running. What sport could I try?"),
            said("2026-03-02T10:01Z", "You'd love rowing, and you're an early riser.", "assistant"),
            said("2026-03-02T10:02Z", "Hmm. Not sure."),
        ]
    )
    assert "brother" in only(well.facts(user_id="u1")).subject
    joined = said("2026-03-02T10:03Z", "Yes, I've just joined a rowing club")
    well.ingest([joined])
    assert about("rowing", well).sources == (joined["event_id"],)


def test_each_speaker_of_one_history_has_their_own_address(well):
    well.ingest(
        [
            said("2026-03-02T10:00Z", "I live in Porto.", speaker="Ana"),
            said("2026-03-02T10:01Z", "I live in Ghent.", speaker="Bo"),
        ]
    )
    assert [(f.subject, f.object) for f in well.facts(user_id="u1")] == [
        ("Ana", "Porto"),
        ("Bo", "Ghent"),
    ]


@pytest.mark.parametrize("order", [*permutations(range(3))])
def test_latest_address_is_current_in_any_arrival_order(well, order):
    for position in order:
        well.ingest([MOVES[position]])
    history = well.facts(user_id="u1", history=True)
    assert [(f.object, f.status, f.valid_to) for f in history] == [
        ("Porto", "superseded", at("2025-09-01T12:00")),
        ("Ghent", "superseded", at("2026-02-01T12:00")),
        ("Tartu", "active", None),
    ]
    assert only(well.facts(user_id="u1", as_of=at("2025-10-01"))).object == "Ghent"


def test_recall_gives_the_address_of_the_time_asked_about(well):
    well.ingest(MOVES)
    now = well.recall("where do I live", user_id="u1").items
    assert "Tartu" in only(item for item in now if item.status == "active").text
    assert "Tartu" in now[0].text
    then = well.recall("where do I live", user_id="u1", as_of=at("2025-10-01"))
    assert "Ghent" in then.items[0].text
    assert "Tartu" not in then.context


def test_moving_back_makes_the_old_address_current_again(well):
    well.ingest([*MOVES, said("2026-06-01T12:00Z", "I moved back to Porto.")])
    assert only(well.facts(user_id="u1")).object == "Porto"
    assert len(well.facts(user_id="u1", history=True)) == 4


class _AllAlike:
    identity = "all alike"

    def encode(self, texts):
        return np.full((len(texts), 4), 0.5, dtype=np.float32)


@pytest.mark.parametrize("encoder", [None, _AllAlike()], ids=["real", "all alike"])
def test_similar_facts_are_not_merged(home, encoder):
    with Lorewell(home, encoder=encoder) as well:
        well.ingest(FERNWAY)
        before = well.facts(user_id="u1")
        well.nightly(at("2026-03-06"))
        assert well.facts(user_id="u1") == before
        for words in ("at Fernway", "chess club", " 5 mg", "15 mg"):
            assert any(words in text for text in texts(before))


def test_change_of_taste_is_one_reversible_change(well):
    well.ingest(FERNWAY[:-1])
    liking = about("olives", well)
    well.ingest(FERNWAY[-1:])
    dislike = about("olives", well)
    assert dislike.predicate == "dislikes"
    superseding = well.history(liking.id, user_id="u1")[-1]
    assert (superseding.action, superseding.at) == (
        "superseded",
        only(well.history(dislike.id, user_id="u1")).at,
    )
    well.undo(superseding.id, user_id="u1")
    assert about("olives", well) == liking


def test_relative_dates_follow_each_turns_own_time(well):
    well.ingest(
        [
            said("2024-03-14T15:00Z", "I adopted a dog yesterday, and my exam is in two weeks."),
            said("2025-07-02T15:00Z", "I bought a canoe yesterday."),
        ]
    )
    assert "2024-03-13" in about("dog", well).text
    assert about("exam", well, history=True).happens_on == date(2024, 3, 28)
    assert "2025-07-01" in about("canoe", well).text
    assert "yesterday" not in " ".join(texts(well.facts(user_id="u1", history=True)))
    context = well.recall("when is my exam?", user_id="u1").context
    assert "2024-03-28" in context
    assert "upcoming" not in context


@pytest.mark.parametrize("host_zone", ["UTC", "America/Los_Angeles"])
def test_tomorrow_is_the_speakers_tomorrow(well, host_zone, set_zone):
    set_zone(host_zone)
    well.ingest([said("2026-03-02T11:30+13:00", "My interview is tomorrow.")])
    fact = about("interview", well, history=True)
    assert fact.happens_on == date(2026, 3, 3)
    assert only(well.sources(fact.id, user_id="u1")).occurred_at.utcoffset() == timedelta(hours=13)


def test_time_with_no_offset_is_utc(well, set_zone):
    set_zone("Asia/Tokyo")
    well.ingest([said("2026-03-02T11:30", "I love figs.")])
    assert only(well.facts(user_id="u1")).first_seen == datetime(2026, 3, 2, 11, 30, tzinfo=UTC)
    assert well.nightly(at("2026-04-01")).held == ()


@pytest.mark.parametrize(
    ("earlier", "later", "current"),
    [
        ("My manager is Priya.", "My manager is now Tom.", ["Tom"]),
        ("My doctor is Dr Lee.", "My new doctor is Dr Park.", ["Dr Park"]),
        ("My friend is Priya.", "My new friend is Tom.", ["Priya", "Tom"]),
    ],
)
def test_new_holder_of_a_role_for_one_replaces_the_last(well, earlier, later, current):
    well.ingest([said("2025-01-01", earlier), said("2025-03-01", later)])
    assert [fact.object for fact in well.facts(user_id="u1")] == current


def test_talk_of_the_past_leaves_the_present_alone(well):
    well.ingest(
        [
            said("2026-01-01T12:00Z", "I live in Tartu."),
            said("2026-02-01T12:00Z", "I used to live in Porto."),
        ]
    )
    assert only(well.facts(user_id="u1")).object == "Tartu"
    assert about("Porto", well, history=True).status == "superseded"


def test_emotion_raises_importance(well):
    well.ingest(
        [
            said("2026-01-01T12:00Z", "I have a dog.", user_id="flat"),
            said("2026-01-01T12:00Z", "I have a dog.", signals={"tone": "excited", "volume": 2}),
        ]
    )
    flat, excited = only(well.facts(user_id="flat")), only(well.facts(user_id="u1"))
    assert flat.emotion_entropy < 0.1 < 0.5 < excited.emotion_entropy
    assert flat.importance < excited.importance


class TestDisputes:
    @pytest.fixture(autouse=True)
    def _two_addresses_at_once(self, well):
        well.ingest(
            [
                said("2026-03-02T09:00Z", "I live in Porto."),
                said("2026-03-02T09:00Z", "I live in Ghent."),
            ]
        )

    def test_both_sides_are_disputed_and_recall_offers_the_question(self, well):
        assert [fact.status for fact in well.facts(user_id="u1")] == ["disputed", "disputed"]
        question = only(well.questions(user_id="u1"))
        assert {fact.object for fact in question.options} == {"Porto", "Ghent"}
        found = well.recall("where do I live?", user_id="u1")
        assert found.questions == (question,)
        assert question.text in found.context

    def test_saying_it_again_settles_it(self, well):
        well.ingest([said("2026-03-03T09:00Z", "I live in Porto.")])
        assert (only(well.facts(user_id="u1")).object, well.questions(user_id="u1")) == (
            "Porto",
            [],
        )

    @pytest.mark.parametrize(
        ("answer", "current"), [("Ghent", ["Ghent"]), ("Not Ghent", ["Ghent", "Porto"])]
    )
    def test_one_word_answer_settles_it_overnight(self, well, answer, current):
        well.ingest(
            [
                said("2026-03-03T09:00Z", "Do you live in Porto or Ghent?", "assistant"),
                said("2026-03-03T09:01Z", answer),
            ]
        )
        well.nightly(at("2026-03-04"))
        assert sorted(fact.object for fact in well.facts(user_id="u1")) == current

    def test_it_can_be_settled_by_hand(self, well):
        chosen = well.settle(about("Porto", well).id, user_id="u1")
        assert well.facts(user_id="u1") == [chosen]
        assert chosen.status == "active"


def test_where_time_ties_the_announced_change_wins(well):
    well.ingest(
        [
            said("2026-03-02T09:00Z", "I've just moved to Ghent!"),
            said("2026-03-02T09:00Z", "I live in Porto."),
        ]
    )
    assert only(well.facts(user_id="u1")).object == "Ghent"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_ending_by_name_reaches_other_slots_in_any_arrival_order(well, order):
    events = [
        said("2025-01-10", "My phone is an iPhone. I take 5 mg of Zalto in the morning."),
        said("2025-06-10", "I switched to a Pixel. I stopped taking Zalto."),
        said("2025-09-10", "I take 2 mg of Zalto at night."),
    ]
    for position in order:
        well.ingest([events[position]])
    assert {fact.object for fact in well.facts(user_id="u1")} == {"Pixel", "2 mg"}
    phone = about("iPhone", well, history=True)
    assert (phone.superseded_by, phone.valid_to) == (about("Pixel", well).id, at("2025-06-10"))
    well.delete(phone.superseded_by, user_id="u1")
    assert about("iPhone", well).id == phone.id
