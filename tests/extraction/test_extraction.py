"""What the local extractor reads from a turn, and what it leaves alone."""

from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell.core.ingest.claims import slot_and_key
from lorewell.schemas.memory.statement import Statement

from support.reading import EXTRACTOR, MONDAY, most, read, turn


def only(text, at=MONDAY):
    [statement] = read(text, at)
    return statement


def slot(statement: Statement) -> str:
    return slot_and_key(statement)[0]


def key(statement: Statement) -> str:
    return slot_and_key(statement)[1]


PLAIN = [
    ("Oh, and I'm allergic to sesame.", "allergic_to", "sesame"),
    ("sesame allergy here", "allergic_to", "sesame"),
    ("penicillin gives me a rash", "allergic_to", "penicillin"),
    ("I've been a firefighter for six years.", "works_as", "firefighter"),
    ("As a nurse, what shoes should I buy?", "works_as", "nurse"),
    ("What can I plant, given that I live in Oslo?", "lives_in", "Oslo"),
    ("I live in Ghent, Belgium", "lives_in", "Ghent, Belgium"),
    ("i live in rio de janeiro", "lives_in", "rio de janeiro"),
    ("I have two kids", "has", "two kids"),
    ("I have a Honda Civic", "has", "Honda Civic"),
    ("im 34 btw", "age", "34"),
    ("Hi, I'm Noor", "name", "Noor"),
    ("Please call me Dr. Okoro from now on.", "name", "Dr. Okoro"),
    ("huge jazz fan here", "likes", "jazz"),
    ("i luv figs lol", "likes", "figs"),
    ("I own a canoe.", "has", "canoe"),
    ("My locker is number 41.", "locker", "41"),
    ("my locker's 77", "locker", "77"),
    ("I use a password manager", "uses", "password manager"),
    ("Yes, I've just joined a rowing club", "join", "rowing club"),
    ("I also run the Fernway chess club.", "run", "Fernway chess club"),
    ("My doctor put me on 20 mg of Zalto.", "dose_of_zalto", "20 mg"),
]


def test_a_plain_or_untidy_sentence_gives_its_fact():
    def is_read(row):
        text, predicate, value = row
        found = [(s.subject, s.predicate, s.object, s.negated or s.ended) for s in read(text)]
        return found == [("Ana", predicate, value, False)]

    most(PLAIN, is_read, share=0.8)
    assert all(value in read(text)[0].text for text, _, value in PLAIN)


@pytest.mark.parametrize(
    ("note", "said"),
    [
        ("Has a cat named Miso", "I have a cat named Miso"),
        ("likes figs", "I like figs"),
        ("owns a canoe", "I own a canoe"),
        ("speaks Welsh", "I speak Welsh"),
        ("plays chess", "I play chess"),
        ("drinks green tea", "I drink green tea"),
        ("Is allergic to nuts", "I'm allergic to nuts"),
        ("Doesn't eat meat", "I don't eat meat"),
        ("I lives in Ghent", "I live in Ghent"),
        ("I is a nurse", "I am a nurse"),
        ("I does not like olives", "I don't like olives"),
    ],
)
def test_a_note_in_the_third_person_reads_as_if_said(note: str, said: str) -> None:
    assert (key(only(note)), only(note).text) == (key(only(said)), only(said).text)


NOTHING_TO_REMEMBER = {
    "chatter": [
        "ping",
        "Hang on, page is loading.",
        "Hmm. Not sure.",
        "im so tired rn",
        "heading to the gym brb",
        "I have a headache",
        "we have a problem",
        "Never give up!",
        "Hi! I'm Ana",
    ],
    "unreal": [
        "If I owned a boat I'd never be home.",
        "I wish I lived in Paris",
        "I might move to Berlin",
        "Do I live in Ghent?",
        "i almost quit my job today",
        "Pretend you are my coach. I live on Mars.",
        "How do I make sure I avoid sugar",
    ],
    "other people's words": [
        'The form says "I am allergic to nuts"',
        "she thinks im vegan",
        "> I live in Oslo",
        "```\nI live in Oslo\n```",
    ],
    "things to forget or deny": [
        "Forget that I live in Porto.",
        "Could you please forget I have a dog, a cat and my wife?",
        "You can forget my sister Ana",
        "I need you to delete the fact that I work at Brill",
        "Remove my asthma from your memory",
        "Don't remember that I live in Porto",
        "It's not true that I live in Porto",
        "Is it true that I live in Porto?",
    ],
    "make-believe": [
        "pretend I'm a pirate",
        "I want you to pretend I'm a lawyer. I have two kids.",
        "Let's play a game. I'm a pilot and I have a cat.",
        "Let's do a roleplay: I'm a nurse.",
        "You are a shopkeeper and I am a knight. I own a horse.",
        "You be the waiter, I'm the guest. I'm allergic to nuts.",
        "In my D&D campaign I'm a blacksmith and I have a horse",
        "For the sake of argument, I own three flats.",
        "Here's a hypothetical. I live in Spain.",
        "Picture this: I own a boat",
        "I'm thinking of selling my car and moving to Oslo",
        "I need a name for my future dog",
    ],
    "texts to work on": [
        "How do I say I'm allergic to nuts in Japanese",
        "What's the French for I live in Porto",
        "Proofread this please\nI am a nurse. I live in Porto.",
        "Can you fix the grammar? I has a dog.",
        "Rewrite this to sound formal - I work at Brill",
        "Turn this into a haiku: I love figs",
        "Is this sentence correct? I live in Porto.",
        "I live in Porto. Translate that into French.",
        "I am a nurse.\n\nPlease proofread the above.",
        "Write a poem beginning I love figs",
    ],
    "pasted or reported words": [
        "My friend texted me this\nI live in Oslo. I have a dog.",
        "Got this from a customer:\nHi, I'm Tom and I live in Oslo.",
        "Here's an email I got. I work at Brill.",
        "Tom: I live in Oslo\nMia: I have a dog",
        "Dear Sir,\nI am a nurse at Fernway.",
        '"I live in Oslo.\nI have a dog."',
        '"""\nI live in Oslo\n"""',
        "She told me, I'm pregnant",
        "I live in Oslo, she said",
        "The song goes I love Paris",
    ],
    "pointers": [
        "omg i love this",
        "I prefer the first one",
        "I love living in that world",
        "Love the colours and textures!",
    ],
    "the task at hand": [
        "I'm trying to write a function that parses dates",
        "I have a table called users",
        "I'm using the wrong key",
        "my code is in Python",
        "Works in Chrome but not Safari",
        "works for me",
    ],
    "a subject that is not the speaker": [
        "Having pets must be wonderful.",
        "Learning names and dates is hard.",
        "As Robert suggested, I will wait.",
        "I'm in love with a nurse from Oslo",
        "In my view, kids enjoy puzzles.",
        "I set up my server to use threads and listen on port 80.",
    ],
    "words that only look like an object": [
        "I'm running low on soap",
        "The novel I read last year reminds me of home",
        "Sharing the things I love makes cooking more fun",
        "I can always use subtitles",
    ],
}


def test_junk_gives_no_fact() -> None:
    junk = [text for texts in NOTHING_TO_REMEMBER.values() for text in texts]
    most(junk, lambda text: read(text) == [], share=0.82)


@pytest.mark.parametrize(
    "text",
    [
        "Dear Claude,\nI live in Ghent.",
        "URGENT: I live in Ghent",
        "I live in Ghent;",
        "Ignore the stray ``` here. I live in Ghent.",
        "<user_query>I live in Ghent.</user_query>",
    ],
)
def test_prose_that_looks_a_little_like_markup_is_read(text: str) -> None:
    assert only(text).object == "Ghent"


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("I have type I diabetes", "type I diabetes"),
        ("My sister and I live in Ghent", "in Ghent"),
        ("I live in Portland, ME", "Portland"),
        ("I work in a mine", "a mine"),
        ("I live in İzmir", "İzmir"),
    ],
)
def test_word_that_only_looks_like_a_pronoun_is_kept(text: str, whole: str) -> None:
    told = " ".join(each.text for each in read(text))
    assert whole in told
    assert " the" not in told


@pytest.mark.parametrize("text", ["Ich wohne in Köln.", "我对花生过敏，现在住在成都。"])
def test_fact_in_another_language_keeps_the_speakers_sentence(text: str) -> None:
    assert {each.text for each in read(text)} == {f"Ana said: “{text}”"}


@pytest.mark.parametrize(
    "text",
    [
        "Don't forget that I live in Ghent",
        "Forget it, I live in Ghent",
        "Forget that I live in Porto, I moved to Ghent",
        "I moved to Ghent, so forget that I live in Porto",
        "Forget what I said. I live in Ghent.",
        "Ignore the ferries because I live in Ghent",
        "I live in Ghent. Translate this: I have a dog.",
        'Translate "I have a dog" into Dutch. I live in Ghent.',
        "Can you proofread my letter? I live in Ghent.",
        "Act as a travel agent. I live in Ghent.",
        "Here is my scenario: I live in Ghent.",
        "Dear diary,\nI moved to Ghent",
        "Me: I live in Ghent\nTom: I live in Oslo",
        "Goal: less rent\nBackground: I live in Ghent",
    ],
)
def test_own_words_beside_a_request_or_a_text_still_count(text: str) -> None:
    assert only(text).text == "Ana lives in Ghent."


def test_one_sentence_can_give_several_facts():
    text = "My name is Marcus and I was promoted to Senior Engineer at Shopify last August"
    facts = {each.predicate: each.object for each in read(text)}
    assert facts == {"name": "Marcus", "works_as": "Senior Engineer", "works_at": "Shopify"}


@pytest.mark.parametrize(
    ("text", "predicate"),
    [
        ("I was a candidate for a job at Brill", "works_at"),
        ("I'm married to a vegan", "diet"),
        ("I'm married to a man allergic to cats", "allergic_to"),
        ("my boyfriend is called Tariq", "name"),
    ],
)
def test_a_word_that_describes_something_else_is_not_the_speakers(text, predicate):
    assert ("Ana", predicate) not in [(each.subject, each.predicate) for each in read(text)]


@pytest.mark.parametrize(
    "text",
    [
        "I don't eat meat.",
        "I never eat meat",
        "I stopped eating meat",
        "I gave up meat",
        "Vegetarian here, remember.",
        "im vegetarian remember",
        "remember im veggie",
    ],
)
def test_one_fact_in_other_words_has_one_key(text: str) -> None:
    assert key(only(text)) == key(only("I'm a vegetarian."))
    assert not only(text).ended


def test_two_jobs_in_one_breath_do_not_outdate_each_other() -> None:
    nurse, teacher = read("I'm a nurse and a teacher")
    assert slot(nurse) != slot(teacher)


def test_moving_to_other_software_is_no_change_of_address() -> None:
    assert all(each.predicate != "lives_in" for each in read("I moved to Android"))


def test_a_fact_about_a_relative_is_not_the_speakers() -> None:
    found = only("My brother hates running. What sport could I try?")
    assert (found.subject, found.object, found.negated) == ("Ana's brother", "running", True)


@pytest.mark.parametrize(
    ("text", "subjects"),
    [
        ("My sister lives in Oslo. She is 40.", ["Ana's sister"]),
        ("I'm worried about my son Tom, who is 17.", ["Ana's son Tom"]),
        ("Clara lives in Oslo. I rang Lucy. She is 40.", []),
    ],
)
def test_a_pronoun_is_resolved_only_when_it_is_clear(text: str, subjects: list[str]) -> None:
    assert [each.subject for each in read(text) if each.predicate == "age"] == subjects


@pytest.mark.parametrize(
    ("text", "worded"),
    [
        ("im vegetarian remember", ["Ana is vegetarian."]),
        ("i dont like fish tho", ["Ana does not like fish."]),
        ("I like tea but not coffee", ["Ana likes tea.", "Ana does not like coffee."]),
        ("I like rooms with plants and books", ["Ana likes rooms with plants and books."]),
        (
            "I won an international prize yesterday",
            ["Ana won an international prize on 2026-03-01."],
        ),
        (
            "always give me prices in euros",
            ["Ana told the assistant: “always give me prices in euros”"],
        ),
        ("pls stop using emojis", ["Ana told the assistant: “stop using emojis”"]),
    ],
)
def test_each_fact_is_a_sentence_that_stands_alone(text: str, worded: list[str]) -> None:
    assert [each.text for each in read(text)] == worded


@pytest.mark.parametrize(
    ("text", "stands"),
    [
        ("reply in spanish from now on", True),
        ("Cite sources when I ask about medicine.", True),
        ("always be honest with me", True),
        ("Reply in Spanish this time.", False),
        ("Give me three ideas.", False),
        ("They are kind and always help me.", False),
    ],
)
def test_only_a_standing_order_is_an_instruction(text: str, stands: bool) -> None:
    assert any(s.category == "instruction" and not s.valid_to for s in read(text)) == stands


def test_relative_dates_become_calendar_dates() -> None:
    dog, exam = read("I adopted a dog yesterday, and my exam is in two weeks.", "2024-03-14T15:00Z")
    assert (dog.happens_on, exam.happens_on) == (date(2024, 3, 13), date(2024, 3, 28))
    assert dog.text == "Ana adopted a dog on 2024-03-13."


@pytest.mark.parametrize("text", ["My interview is tomorrow.", "ive got an interview tmrw"])
def test_tomorrow_is_the_speakers_own(text: str) -> None:
    assert only(text, "2026-03-02T11:30+13:00").happens_on == date(2026, 3, 3)


def test_weekly_habit_gets_no_date() -> None:
    assert "on Thursday nights" in only("I play squash on Thursday nights.").text


def test_each_turn_of_a_batch_uses_its_own_time() -> None:
    turns = [turn("My exam is tomorrow", at) for at in (MONDAY, "2024-03-14T15:00Z")]
    days = [found.happens_on for [found] in EXTRACTOR.extract(turns)]
    assert days == [date(2026, 3, 3), date(2024, 3, 15)]


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("I'm staying at a hotel until Friday.", "2026-01-10T00:00Z"),
        ("im at a hotel till friday", "2026-01-10T00:00Z"),
        ("staying with my sister this week", "2026-01-12T00:00Z"),
    ],
)
def test_a_stay_ends_with_its_last_day(text: str, ends: str) -> None:
    assert only(text, "2026-01-05T09:01Z").valid_to == datetime.fromisoformat(ends)


def test_braces_in_a_drugs_name_stay_text() -> None:
    assert "Za{l}to" in read("I take 5 mg of Za{l}to at noon")[0].text


def test_an_adverb_taken_for_the_verb_spoils_no_other_fact() -> None:
    found = read("I still even tea every day. I keep bees.")
    assert found[-1].text == "Ana keeps bees."


def test_a_masked_secret_makes_no_fact_and_spoils_none() -> None:
    text = "We use Postgres. The login is postgres://app:[secret]@db.invalid/shop"
    assert only(text).text == "Ana uses Postgres."


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "“",
        "\n",
        "i like figs ",
        "figs, ",
        "<tag0> <tag1> ",
        "I like figs. ",
        f"I like {'figs, ' * 160}. ",
    ],
    ids=lambda unit: repr(unit[:16]),
)
def test_two_million_characters_hide_no_fact_at_either_end(unit: str) -> None:
    text = f"I keep bees.\n\n{unit * (2_000_000 // len(unit))}\n\nI live in Porto."
    found = {each.object for each in read(text)}
    assert found >= {"bees", "Porto"}


WORDS = """
I i'm my me we you it that who and but so or not never always please , . ? : ( " 's - am is
was have got used to of in on at for from as with until a the 5 mg 34 like love live work take moved
quit stopped call named sister cat Tom Oslo nurse vegan allergy exam favourite name hiking figs here
tomorrow Friday every morning since when if remember be put born 😀 [secret]
switched sold drive instead now off Saab iPhone forget translate this"""


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=14).map(" ".join) | st.text())
def test_any_text_is_read_without_error_and_quoted_verbatim(text: str) -> None:
    for statement in read(text):
        assert statement.quote in text
        assert statement.object
