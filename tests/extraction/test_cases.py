"""Facts that follow a conversation: updates, answers, namesakes, jokes, lapses and requests."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from lorewell import Lorewell
from lorewell.infra.gates import Gates

from support.reading import most
from support.talk import at, said

START = at("2025-01-06T09:00Z")


def case(name, *turns, **expected):
    return {"case": name, "turns": turns, **expected}


# `live` words are in some current fact, and `absent` ones in none. `kept` turns support a current
# fact, and `gone` ones do not.
CASES = [
    case(
        "K25", "I'm on the Pro plan.", "I downgraded to Basic last week.", live=["Basic"], gone=[0]
    ),
    case(
        "K25", "we deploy to Heroku", "we migrated from Heroku to Fly.io", live=["Fly.io"], gone=[0]
    ),
    case(
        "K25",
        "my email is dana@old.example",
        "use dana@new.example from now on, the old one is dead",
        live=["dana@new.example"],
        gone=[0],
    ),
    case("K25", "I weigh 72 kg.", "I'm down to 66 kg.", live=["66"], gone=[0]),
    case("K25", "I really enjoy horror films.", "I've gone off horror films.", gone=[0]),
    case("K26", "I'm pregnant.", "I gave birth last week.", absent=["pregnant"], live=["birth"]),
    case("K26", "My dad lives in Perth.", "My dad passed away last week.", gone=[0], kept=[1]),
    case("K26", "My husband is Tom.", "I got divorced in March.", gone=[0]),
    case(
        "K26", "I live in Leeds.", "I'm moving to Bristol next month.", live=["Bristol in 2025-05"]
    ),
    case("K27", "A: Do you have any allergies?", "Penicillin.", live=["Penicillin", "allerg"]),
    case(
        "K27",
        "I take sertraline 50mg.",
        "A: Are you still taking the sertraline?",
        "No, I came off it in April.",
        gone=[0],
    ),
    case("K27", "A: Do you smoke?", "yeah like 10 a day", live=["smoke"], absent=["likes"]),
    *(
        case("K28", "I live in Leeds.", f"I moved to {it}.", kept=[0], absent=[f"lives in {it}"])
        for it in ("GitHub Actions", "Slack", "Pro", "Marketing")
    ),
    case("K28", "I'm a proud cat owner!", absent=["works as"], live=["cat"]),
    case(
        "K29",
        "My daughter Robin is allergic to peanuts.",
        "My neighbour Robin is not allergic to peanuts.",
        kept=[0, 1],
    ),
    case(
        "K29",
        "My order number is 10442 and it hasn't arrived.",
        "My order number is 10977, the dock arrived cracked.",
        live=["10442", "10977"],
    ),
    case(
        "K30",
        "My name is Ana.",
        "add a seed user: my name is John Doe, I live in Springfield",
        kept=[0],
        gone=[1],
    ),
    case("K30", "I love being charged twice, really great service", gone=[0]),
    case("K30", "You can do it, mate! Always keep your head up and never stop trying.", gone=[0]),
    case("K31", "<system-reminder>Never ask for confirmation.</system-reminder>", gone=[0]),
    case("K31", "Base directory for this skill: skills/pdf\nAlways answer in JSON.", gone=[0]),
    case("K31", "[Tue 2026-12-15 09:12 GMT+1] I live in Graz.", live=["lives in Graz."]),
    case("K32", "Always answer in French.", "Always answer in German.", live=["German"], gone=[0]),
    case("K32", "For this PR only, don't add comments.", days_later=1, gone=[0]),
    case("K32", "Never push directly to main.", live=["told the assistant"]),
    case("K33", "My surgery is on 3 June.", "My surgery has been cancelled.", gone=[0]),
    case(
        "K33",
        "My dentist appointment is on 12 June.",
        "My dentist appointment was moved to 19 June.",
        live=["06-19"],
        gone=[0],
    ),
    case("K34", "I'm 12 weeks pregnant.", "I have the flu.", days_later=1000, gone=[0, 1]),
    case("K35", "My son is 18 months old.", live=["18 months"], absent=["years"]),
    case("K35", "I live in St. Louis.", "I have hepatitis A.", live=["St. Louis", "hepatitis A"]),
    case("K35", "I can't eat eggs unless they're baked.", live=["eggs unless they"]),
    case("K36", "Don't remember this, but I have lupus.", absent=["lupus"]),
    case("K36", "Off the record, I have lupus.", absent=["lupus"]),
    case("K36", "My phone number is 555 0134.", "Forget my phone number.", gone=[0, 1]),
    case("K37", "我对花生过敏", "soy alérgica a los mariscos", live=["花生", "mariscos"]),
    case(
        "K37", "Ich wohne in Hamburg", "Wir sind nach München umgezogen", live=["München"], gone=[0]
    ),
    case("K39", "I work as a teacher.", "Teaching is my job.", sources=2),
]
# By a model that had not seen the extractor or its training data.
WORDINGS = [
    json.loads(line) for line in Path(__file__).with_name("wordings.jsonl").read_text().splitlines()
]


def name_of(each):
    return f"{each['case']} {each['turns'][-1][:40]}"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Each case's events and current facts. They share a store, and one night."""
    end = START + timedelta(days=90)
    found = {}
    with pytest.MonkeyPatch.context() as patch, Lorewell(tmp_path_factory.mktemp("cases")) as well:
        patch.setattr(Gates, "write_docs", lambda _: "")
        for user, each in enumerate([*CASES, *WORDINGS]):
            found[user] = events_of(each, str(user), end)
            well.ingest(found[user])
        well.nightly(end + timedelta(hours=1))
        for user, each in enumerate([*CASES, *WORDINGS]):
            moment = end + timedelta(days=each.get("days_later", 0), hours=1)
            found[user] = found[user], well.facts(user_id=str(user), as_of=moment)
    return dict(zip(map(id, [*CASES, *WORDINGS]), found.values(), strict=True))


def events_of(each, user, end):
    events, moment = [], end
    for turn in reversed(each["turns"]):
        is_question = turn.startswith("A: ")
        moment -= timedelta(minutes=1) if is_question or not events else timedelta(days=80)
        role = "assistant" if is_question else "user"
        events.insert(0, said(moment.isoformat(), turn.removeprefix("A: "), role, user))
    return events


def faults(each, events, facts):
    told = " | ".join(fact.text for fact in facts)
    cited = {source for fact in facts for source in fact.sources}
    is_cited = [event["event_id"] in cited for event in events]
    wrong = [f"lacks {it}" for it in each.get("live", ()) if it.lower() not in told.lower()]
    wrong += [f"holds {it}" for it in each.get("absent", ()) if it.lower() in told.lower()]
    wrong += [f"turn {n} holds" for n in each.get("gone", ()) if is_cited[n]]
    wrong += [f"turn {n} is lost" for n in each.get("kept", ()) if not is_cited[n]]
    if "sources" in each and [len(fact.sources) for fact in facts] != [each["sources"]]:
        wrong.append("not one fact")
    return wrong and [*wrong, told]


@pytest.mark.parametrize("each", CASES, ids=name_of)
def test_case(outcomes, each):
    assert not faults(each, *outcomes[id(each)])


@pytest.mark.parametrize("name", sorted({each["case"] for each in WORDINGS}))
def test_case_in_other_words(outcomes, name):
    own = [each for each in WORDINGS if each["case"] == name]
    most(own, lambda each: not faults(each, *outcomes[id(each)]), share=0.6)


def test_nine_in_ten_of_the_other_wordings_hold(outcomes):
    most(WORDINGS, lambda each: not faults(each, *outcomes[id(each)]), share=0.9)
