import random
from datetime import date
from decimal import Decimal

import pytest

from lorewell import Lorewell

from support.diary import ask, events_of, rolled_up, write
from support.talk import at

COFFEES = [
    ("02-20", "I spent $9 on coffee."),
    ("03-02", "I spent $4.50 on coffee this morning."),
    ("03-09", "Grabbed a latte on the way in, $5.25."),
    ("03-10", "Lunch was $14."),
    ("03-17", "I paid $3 for an espresso."),
]
ON_COFFEE = "How much did I spend on coffee this month?"


def values(well):
    return [str(amount.value) for amount in well.tracked(user_id="ana").amounts]


@pytest.mark.both_ways
def test_a_total_is_told_with_its_period_and_what_it_counted(well):
    write(well, *COFFEES)
    told = rolled_up(well, ON_COFFEE)
    assert "[2026-03-01 to 2026-03-18, this month] Spent on coffee: $12.75, from 3 amounts" in told
    assert "2026-03-09 $5.25 latte" in told
    assert "$26.75" in rolled_up(well, "What is my total food spending this month?")
    assert "$21.75" in well.recall("How much have I spent on coffee?", user_id="ana").context
    first = well.tracked(user_id="ana").amounts[0]
    assert (first.value, first.unit, first.day) == (Decimal(9), "$", date(2026, 2, 20))
    assert (first.category, first.sources) == ("food/coffee", ("e0",))


def test_other_questions_get_no_total(well):
    write(well, *COFFEES)
    for question in ("How much is a flight to Rome?", "Recommend a coffee grinder.", "Thanks!"):
        assert ask(well, question).rollups == ()


def test_currencies_and_units_are_never_added_across(well):
    write(
        well,
        ("03-02", "I spent $10 on lunch."),
        ("03-03", "I spent €12 on lunch."),
        ("03-04", "I ran 5 km."),
        ("03-05", "I ran 3 miles."),
    )
    lunch = rolled_up(well, "How much did I spend on lunch this month?")
    assert ("$10.00" in lunch, "12.00 EUR" in lunch, "22" in lunch) == (True, True, False)
    runs = rolled_up(well, "How far have I run this month?")
    assert ("5 km" in runs, "3 miles" in runs, ": 8" in runs) == (True, True, False)


@pytest.mark.parametrize(
    "text",
    [
        "My sister spent $40 on dinner.",
        "Tom paid $90 for his lobster.",
        "deano paid $210 for his hotel",
        "A good espresso machine costs $600.",
        "If I bought coffee every day it would be $150 a month.",
        "I nearly bought a $140 rug.",
        "I'm going to spend $200 on groceries next week.",
        "I weigh 72 kg.",
        "What is 15% of $80?",
        "Please change the budget in the proposal from $900,000 to $750,000.",
    ],
)
def test_what_the_user_did_not_spend_is_not_counted(well, text):
    write(well, *COFFEES, ("03-18", text))
    assert len(values(well)) == len(COFFEES)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (("03-02T15:00", "I spent $4.50 on coffee this morning."), ["4.50"]),
        (("03-03", "I spent $4.50 on coffee yesterday."), ["4.50"]),
        (("03-05", "I'm still thinking about that $4.50 coffee."), ["4.50"]),
        (("03-02T15:00", "I bought another coffee for $4.50."), ["4.50", "4.50"]),
        (("03-03", "I spent $4.50 on coffee this morning."), ["4.50", "4.50"]),
        (("03-02", "Sorry, the coffee was $5.40, not $4.50."), ["5.40"]),
        (("03-02", "Actually it was $5."), ["5"]),
        (("03-04", "Correction: Monday's coffee was actually $6."), ["6"]),
        (("03-02", "Ignore the $4.50 coffee, work paid for it."), []),
    ],
)
def test_a_repeat_changes_nothing_and_a_correction_does(well, later, expected):
    write(well, ("03-02", "I spent $4.50 on coffee this morning."), later)
    assert values(well) == expected


def test_doses_add_up_and_a_days_running_total_does_not(well):
    write(
        well,
        ("03-18T08:00", "I just took 400mg of ibuprofen."),
        ("03-18T12:00", "I'm at 4,000 steps so far."),
        ("03-18T14:00", "I just took 400mg of ibuprofen."),
        ("03-18T19:00", "I walked 9,000 steps today."),
    )
    assert ": 800 mg, from 2 amounts" in rolled_up(well, "How much ibuprofen have I taken today?")
    assert ": 9,000 steps, from 1 amount" in rolled_up(well, "How many steps did I walk today?")


@pytest.mark.both_ways
def test_a_delete_an_undo_and_an_erasure_change_the_total(well):
    write(well, *COFFEES)
    latte = well.tracked(user_id="ana").amounts[2]
    changes = well.delete(latte.memory_id, user_id="ana")
    assert "coffee: $7.50" in rolled_up(well, ON_COFFEE)
    well.undo(changes[0].id, user_id="ana")
    assert "coffee: $12.75" in rolled_up(well, ON_COFFEE)
    well.erase(user_id="ana", session_id="03-17")
    assert "coffee: $9.75" in rolled_up(well, ON_COFFEE)
    assert "espresso" not in str(ask(well, ON_COFFEE).messages)


def test_an_amount_that_was_added_by_hand_counts_and_can_be_corrected(well):
    fact = well.add("I spent $20 on dinner.", user_id="ana")
    assert values(well) == ["20"]
    well.correct(fact.id, "I spent $25 on dinner.", user_id="ana")
    assert values(well) == ["25"]


def test_the_latest_goal_is_held_against_the_total(well):
    write(
        well,
        ("03-01", "My goal is to spend under $20 a week on lunch."),
        ("03-08", "I want to keep lunch under $30 per week."),
        ("03-16", "I spent $18 on lunch."),
        ("03-17", "I spent $16.50 on lunch."),
    )
    told = rolled_up(well, "Am I within my lunch budget this week?")
    assert "$34.50" in told
    assert "$4.50 over the goal of at most $30.00 a week" in told
    assert "[superseded] Earlier goals: at most $20.00 a week" in told


@pytest.mark.parametrize(("first_day", "total"), [("monday", "$12.00"), ("sunday", "$14.00")])
def test_the_first_day_of_the_week_is_a_setting(home, first_day, total):
    with Lorewell(home, shards=1, week_start=first_day) as well:
        days = [("03-08", 4), ("03-10", 10), ("03-15", 2)]
        write(well, *((day, f"I spent ${paid} on coffee.") for day, paid in days))
        assert f"last week] Spent on coffee: {total}" in rolled_up(
            well, "How much did I spend on coffee last week?"
        )


def test_the_order_of_arrival_does_not_matter(well):
    events = events_of([*COFFEES, ("03-17", "Sorry, the espresso was $3.50, not $3.")])
    random.Random(0).shuffle(events)
    for event in events:
        well.ingest([event])
    assert values(well) == ["9", "4.50", "5.25", "14", "3.50"]


def test_only_the_users_own_words_count(well):
    write(
        well,
        ("03-02", "A: I spent $8 on coffee."),
        ("03-03", "Fix this test:\n```\nassert parse('I spent $7 on coffee') == 7\n```"),
    )
    assert values(well) == []


def test_a_filter_and_a_time_narrow_what_is_counted(well):
    well.ingest(it | {"metadata": {"trip": at_ % 2}} for at_, it in enumerate(events_of(COFFEES)))
    assert "coffee: $8.25" in rolled_up(well, ON_COFFEE, where={"trip": 0})
    assert len(well.tracked(user_id="ana", as_of=at("2026-03-05")).amounts) == 2


def test_a_total_says_that_it_lacks_turns_of_an_earlier_release_until_a_backfill(well, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lorewell.core.tracking.tagger.Tagger.tagged", lambda _, each, turn: each)
        well.ingest(events_of(COFFEES)[:2])
    well.ingest(events_of(COFFEES)[2:])
    assert "Not counted: 2 turns" in rolled_up(well, ON_COFFEE)
    well.backfill()
    told = rolled_up(well, ON_COFFEE)
    assert ("coffee: $12.75" in told, "Not counted" in told) == (True, False)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["I spent $20 on a haircut.", "I paid the $20 parking fine."], ["20", "20"]),
        (["I spent $3 on the bus to work.", "I spent $3 on the bus home."], ["3", "3"]),
        (["I spent $4 on coffee.", "I spent $4 on coffee this afternoon."], ["4", "4"]),
        (["I worked 2 hours today.", "I worked 3 hours today after lunch."], ["2", "3"]),
        (["I bought 3 coffees at $4 each."], ["12"]),
        (["I took 500 mg of paracetamol twice today."], ["1000"]),
        (["I spent a " + "hundred " * 13 + "dollars on tea.", "I spent $2 on tea."], ["2"]),
    ],
)
def test_amounts_that_only_look_alike_are_all_counted(well, lines, expected):
    write(well, *(("03-02", line) for line in lines))
    assert values(well) == expected


def test_what_an_amount_was_for_and_when(well):
    write(
        well,
        ("03-02", "I spent $200 on a coffee table."),
        ("03-03", "I paid $60 for the gas bill from February."),
        ("03-04", "I paid $1,200 rent."),
        ("03-05", "I got a $30 refund for the shoes."),
    )
    rows = [(it.kind, it.category, it.day.day) for it in well.tracked(user_id="ana").amounts]
    assert rows[:3] == [("spent", "", 2), ("spent", "home/bills", 3), ("spent", "home/rent", 4)]
    assert rows[3][0] == "earned"


@pytest.mark.parametrize(
    "question",
    ["How many kids do I have?", "How much do I weigh?", "How much did my wife spend on coffee?"],
)
def test_a_question_on_something_else_is_not_answered_with_all_spending(well, question):
    write(well, *COFFEES)
    assert ask(well, question).rollups == ()


def test_a_follow_up_asks_the_same_of_another_period(well):
    write(well, *COFFEES)
    turns = [("user", ON_COFFEE), ("assistant", "$12.75."), ("user", "And last month?")]
    history = [{"role": role, "content": text} for role, text in turns]
    assert "last month] Spent on coffee: $9.00" in rolled_up(well, history)


def test_a_figure_of_another_size_corrects_nothing(well):
    write(well, *COFFEES, ("03-17", "Actually, make that $175,000."))
    assert values(well)[-1] == "3"
