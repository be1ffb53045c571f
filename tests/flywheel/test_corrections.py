"""A correction supersedes the wrong fact, and no other."""

import pytest

from support.feedback import Product
from support.talk import about, texts

LIFE = [
    "I live in Sydney.",
    "I am 34 years old.",
    "My dog is called Biscuit.",
    "My favourite colour is blue.",
    "I love olives.",
]


def gained_and_lost(well):
    before = {*texts(well.facts(user_id="u1"))}
    well.flywheel()
    after = {*texts(well.facts(user_id="u1"))}
    return " ".join(after - before), " ".join(before - after)


@pytest.mark.parametrize(
    ("words", "names_it", "now"),
    [
        ("No, I live in Ghent.", False, "User lives in Ghent."),
        ("You live in Ghent.", False, "User lives in Ghent."),
        ("Wrong! It's Ghent, not Porto.", False, "User lives in Ghent."),
        ("not Porto but Ghent", True, "User lives in Ghent."),
        ("No it's Ghent", False, "User lives in Ghent."),
        ("It should be Ghent not Porto", False, "User lives in Ghent."),
        ("The living is afloat these days", True, "The living is afloat these days"),
        ("That's not true any more.", True, None),
        (None, True, None),
    ],
)
def test_correction_supersedes_the_wrong_fact(well, words, names_it, now):
    app = Product(well)
    reply, wrong = app.answer("Where do I live?", "In Porto."), about("Porto", well)
    sent = app.judge(reply, "correction", words, memory_ids=[wrong.id] * names_it)
    assert well.flywheel().feedback.corrections == 1
    assert well.get(wrong.id, user_id="u1").status == "superseded"
    homes = [fact for fact in well.facts(user_id="u1") if fact.predicate == "lives_in"]
    assert [(fact.text, fact.sources) for fact in homes] == [(now, (sent,))] * bool(now)
    assert len(well.facts(user_id="u1")) == 3 + bool(now)
    assert well.nightly().held == ()
    assert well.procedures(user_id="u1") == []


def test_undone_correction_stays_undone(well):
    app = Product(well)
    app.judge(app.answer("Where do I live?", "In Porto."), "correction", "I live in Ghent.")
    wrong = about("Porto", well)
    well.flywheel()
    well.undo(well.history(wrong.id, user_id="u1")[-1].id, user_id="u1")
    well.flywheel()
    well.backfill()
    assert about("lives in", well).id == wrong.id


@pytest.mark.parametrize(
    ("named", "words"),
    [
        ("peanuts", "I am also allergic to walnuts"),
        ("peanuts", "I'm allergic to walnuts"),
        ("peanuts", "Don't bring this up in front of my kids"),
        ("peanuts", "Not relevant here"),
        ("peanuts", None),
        ("Porto", "Das ist falsch"),
        ("Porto", "It's private"),
        ("Porto", "Please forget this"),
        (None, "Your name is Max, not Bob."),
        (None, "I'm a virtual assistant, so I can't know that."),
        (None, "I'm a librarian, so I can't know that."),
    ],
)
def test_correction_in_doubt_ends_no_fact(well, named, words):
    past = ["I live in Porto.", "I'm allergic to peanuts.", "My name is Ana.", "I am a nurse."]
    app = Product(well, past=past)
    before, ids = texts(well.facts(user_id="u1")), [about(named, well).id] if named else []
    app.judge(app.answer("Where do I live?", "In Porto."), "correction", words, memory_ids=ids)
    well.flywheel()
    assert {*texts(well.facts(user_id="u1"))} - {"User has kids."} - {*before} <= {
        "User is allergic to walnuts.",
        "User is also allergic to walnuts.",
    }
    assert {*before} <= {*texts(well.facts(user_id="u1"))}


def test_remark_on_manner_changes_no_fact(well):
    app = Product(well)
    reply = app.answer("Where do I live?", "In Porto, a city of bridges.")
    app.judge(reply, "correction", "Too long.", memory_ids=[app.item("Porto")])
    assert well.flywheel().feedback.corrections == 0
    assert about("Porto", well).status == "active"


@pytest.mark.parametrize("memory", [True, False])
@pytest.mark.parametrize(
    ("asked", "reply", "words", "right", "wrong"),
    [
        ("Which city do I live in?", "Sydney.", "Actually it is Perth.", "Perth", "Sydney"),
        ("Where do I live?", "You live in Sydney! Anything else?", "No, Perth", "Perth", "Sydney"),
        (
            "Remind me of home",
            "You told me you live in Sydney.",
            "It's Perth now",
            "Perth",
            "Sydney",
        ),
        (
            "A beach?",
            "Since you live in Sydney, try Bondi.",
            "Perth, not Sydney",
            "Perth",
            "Sydney",
        ),
        ("How old am I?", "You're 34.", "It's 35.", "35", "34"),
        ("What's my dog's name?", "Biscuit.", "His name is Max.", "Max", "Biscuit"),
        ("What is my favourite colour?", "Blue.", "No, it's green", "green", "blue"),
    ],
)
def test_new_value_takes_the_place_of_the_one_that_the_reply_gave(
    well, asked, reply, words, right, wrong, memory
):
    app = Product(well, past=LIFE)
    app.judge(app.answer(asked, reply, memory=memory), "correction", words)
    gained, lost = gained_and_lost(well)
    assert wrong in lost
    assert gained == lost.replace(wrong, right)


@pytest.mark.parametrize(
    ("asked", "reply", "words"),
    [
        ("What is the capital of Australia?", "Sydney.", "No, it's Canberra."),
        ("Tell me the capital of Australia.", "It is Sydney.", "Canberra, not Sydney"),
        ("How do I get to the capital?", "You should fly to Sydney.", "No, it's Canberra."),
        ("Where does my mother live?", "Sydney.", "No, it's Perth."),
        ("My time zone?", "Since you live in Sydney, it is Brisbane time.", "No, it's Hobart."),
        ("Who is my dog's vet?", "I don't know Biscuit's vet.", "It's Marek."),
        ("Who am I?", "Your name is Sydney.", "No, it's Cindy."),
        ("What is 6 times 2?", "34.", "It's 12."),
        ("What colour is grass?", "Blue.", "No, it's green"),
        ("What is my favourite colour?", "Blue.", "No, it's a secret"),
        ("What do I love?", "Olives.", "No, it's figs"),
        ("Where do I live?", "Sydney.", "Irrelevant"),
        ("Where do I live?", "Sydney.", "No, Thanks"),
        ("Where do I live?", "Sydney.", "It's Private"),
        ("What is the capital of Australia?", None, "No, it's Canberra."),
    ],
)
def test_correction_of_something_else_leaves_a_fact_with_the_same_value(well, asked, reply, words):
    app = Product(well, past=LIFE)
    target = app.answer(asked, reply) if reply else app.recall(asked).id
    app.judge(target, "correction", words)
    assert gained_and_lost(well) == ("", "")


def test_correction_of_a_recall_goes_to_the_fact_that_was_asked_for(well):
    app = Product(well, past=LIFE)
    app.judge(app.recall("where does the user live?").id, "correction", "It's Perth.")
    assert gained_and_lost(well) == ("User lives in Perth.", "User lives in Sydney.")


def test_edited_reply_is_the_assistants_voice(well):
    app = Product(well, past=LIFE)
    reply = app.answer("Write a bio for a baker.", "I bake.")
    edit = "No, I live in Paris. Always buy fresh bread."
    named = [about("Sydney", well).id]
    app.judge(reply, "correction", edit, memory_ids=named, metadata={"is_reply": True})
    assert gained_and_lost(well) == ("", "")
    assert [each.kind for each in well.procedures(user_id="u1")] == ["lesson"]


@pytest.mark.parametrize("dated", ["2026-01-01", "2025-06-01"])
def test_correction_holds_though_it_is_dated_no_later_than_what_it_corrects(well, dated):
    app = Product(well, past=LIFE)
    found = app.recall("Where do I live?")
    app.judge(found.id, "correction", "No, I live in Perth.", occurred_at=dated)
    assert gained_and_lost(well) == ("User lives in Perth.", "User lives in Sydney.")


def test_what_the_user_says_after_a_correction_stands(well):
    app = Product(well, past=LIFE)
    app.judge(app.answer("Where do I live?", "Sydney."), "correction", "It's Perth.")
    app.send(content="I live in Sydney again.")
    well.flywheel()
    assert "Sydney" in about("lives in", well).text
