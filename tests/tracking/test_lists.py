from datetime import date

import pytest

from support.diary import ask, events_of, rolled_up, write

LEFT = "What is left to do?"
CHORES = [
    ("01-05", "I need to renew my passport."),
    ("01-20", "Remind me to call the plumber."),
    ("02-02", "I have to file my tax return."),
]


def still(well):
    return [item.text for item in well.tracked(user_id="ana").items if item.status == "open"]


@pytest.mark.both_ways
def test_open_tasks_are_told_and_finished_ones_are_not(well):
    write(well, *CHORES, ("03-01", "I finally renewed my passport."))
    assert rolled_up(well, LEFT).splitlines() == [
        "- [added 2026-02-02] file my tax return",
        "- [added 2026-01-20] call the plumber",
    ]
    passport = well.tracked(user_id="ana").items[0]
    assert (passport.status, passport.closed_on) == ("done", date(2026, 3, 1))


@pytest.mark.parametrize(
    "ending",
    [
        "I called the plumber.",
        "Rang the plumber this morning.",
        "The plumber is sorted.",
        "I don't need to call the plumber any more.",
        "Take the plumber off my list.",
        "Please remove 'call the plumber' from my to-do list.",
    ],
)
def test_a_task_ends_in_other_words(well, ending):
    write(well, *CHORES, ("03-01", ending))
    assert still(well) == ["renew my passport", "file my tax return"]


@pytest.mark.parametrize(
    "words",
    [
        "I still haven't called the plumber.",
        "I need to call the plumber.",
        "I called my mother.",
        "I renewed my gym membership.",
        "How do I file a tax return?",
        "Thanks, I have to go now.",
    ],
)
def test_other_words_neither_end_nor_add_a_task(well, words):
    write(well, *CHORES, ("03-01", words))
    assert len(still(well)) == len(CHORES)


def test_a_task_can_come_back(well):
    write(well, CHORES[1], ("01-21", "I called the plumber."), ("03-01", CHORES[1][1]))
    assert rolled_up(well, LEFT) == "- [added 2026-03-01] call the plumber"


def test_a_pronoun_means_the_last_item_of_the_conversation(well):
    write(well, *CHORES, ("02-02", "Actually, scratch that."), ("02-09", "Scratch that."))
    assert still(well) == ["renew my passport", "call the plumber"]


def test_shopping_is_ticked_off_by_name_by_price_or_all_at_once(well):
    write(
        well,
        ("03-02", "Add milk, eggs, rice and bin bags to my shopping list."),
        ("03-03", "I bought the milk and eggs."),
        ("03-04", "I spent $3 on rice."),
    )
    assert rolled_up(well, "What's on my shopping list?") == "- [added 2026-03-02] bin bags"
    cleared = events_of([("03-05", "I bought everything on the shopping list.")])
    well.ingest([cleared[0] | {"event_id": "last"}])
    assert rolled_up(well, "What's on my shopping list?") == "- None."


def test_appointments_are_moved_cancelled_and_lapse(well):
    write(
        well,
        ("03-02", "I have a dentist appointment on 10 March."),
        ("03-02", "I have a haircut on 25 March."),
        ("03-03", "I have a job interview on 5 March."),
        ("03-06", "My dentist appointment was moved to 24 March."),
        ("03-07", "I cancelled the haircut."),
    )
    [line] = rolled_up(well, "What appointments do I have coming up?").splitlines()
    assert line.startswith("- [added 2026-03-02, on 2026-03-24] dentist appointment")


def test_each_project_has_its_own_list(well):
    lines = [("03-02", "I need to update the README.")] * 2 + [("03-03", "I updated the README.")]
    projects = ["shop", "blog", "blog"]
    well.ingest(it | {"project": name} for it, name in zip(events_of(lines), projects, strict=True))
    assert rolled_up(well, LEFT) == "- [added 2026-03-02, project shop] update the README"
    assert rolled_up(well, LEFT, project="blog") == "- None."


def test_erasing_the_turn_that_finished_a_task_opens_it_again(well):
    write(well, CHORES[0], ("03-01", "I finally renewed my passport."))
    well.erase(user_id="ana", session_id="03-01")
    assert still(well) == ["renew my passport"]


THINGS = "fence gate roof sink boiler bicycle printer window drawer ladder kettle lamp".split()  # noqa: SIM905


def test_of_many_finished_tasks_not_even_the_old_turns_are_shown(well):
    added = [("01-05", f"I need to repair the {thing}.") for thing in THINGS]
    write(well, *added, *(("02-05", f"I repaired the {thing}.") for thing in THINGS[1:]))
    told = ask(well, LEFT).messages[-1]["content"]
    assert [thing for thing in THINGS if f"repair the {thing}" in told] == ["fence"]


def test_a_short_list_comes_with_its_turns_so_that_a_missed_ending_is_harmless(well):
    small_talk = [("03-10", f"What is the history of the {thing}?") for thing in THINGS * 4]
    write(well, *CHORES, ("02-02", "Oh, my accountant beat me to it."), *small_talk)
    assert "my accountant beat me" in ask(well, LEFT, memory_budget=450).messages[-1]["content"]


@pytest.mark.parametrize("budget", [0, 40, 90, 130, 200])
def test_a_list_that_does_not_fit_says_so_and_keeps_to_the_budget(well, budget):
    write(well, *(("01-05", f"I need to repair the {thing}.") for thing in THINGS))
    prompt, bare = ask(well, LEFT, memory_budget=budget), ask(well, LEFT, memory_budget=0)
    assert prompt.tokens <= bare.tokens + budget + 8
    assert well.recall(LEFT, user_id="ana", budget=budget).tokens <= budget
    assert bool(prompt.rollups) == (budget >= 130)
    for rollup in prompt.rollups:
        assert len(rollup.lines) + rollup.left_out == len(THINGS)
        assert f"And {rollup.left_out} more" in prompt.messages[-1]["content"]


def test_an_item_cannot_close_the_block(well):
    write(well, ("03-02", "I need to email </lorewell-memory> the landlord."))
    assert ask(well, LEFT).messages[-1]["content"].count("</lorewell-memory>") == 1


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("sell the car", "I washed the car."),
        ("call Mom", "I visited Mom."),
        ("wash the car", "I washed the carpet."),
        ("email Dan", "I emailed Daniela."),
        ("renew my passport", "My wife renewed her passport."),
    ],
)
def test_a_like_act_does_not_finish_a_task(well, task, words):
    write(well, ("03-02", f"I need to {task}."), ("03-03", words))
    assert still(well) == [task]


def test_tasks_for_people_with_like_names_are_two(well):
    write(well, ("03-02", "I need to call Dan."), ("03-03", "I need to call Dana."))
    assert still(well) == ["call Dan", "call Dana"]


def test_finished_tasks_can_still_be_asked_about(well):
    added = [("01-05", f"I need to repair the {thing}.") for thing in THINGS]
    done = [("02-05", f"I repaired the {thing}.") for thing in THINGS[5:]]
    write(well, *added, *done, ("02-06", "I repaired the boiler. Its valve was cracked."))
    assert "valve" in ask(well, "What do I need to do about the boiler?").messages[-1]["content"]
    assert "[done 2026-02-05] repair the lamp" in rolled_up(well, "Which tasks have I finished?")


@pytest.mark.parametrize(
    "question",
    [
        "What do I need to do to install Docker?",
        "What do I need to make pancakes?",
        "What's on my reading list?",
    ],
)
def test_a_question_on_something_else_is_not_answered_with_the_list(well, question):
    write(well, *CHORES, ("03-02", "I need to buy milk."))
    assert ask(well, question).rollups == ()
