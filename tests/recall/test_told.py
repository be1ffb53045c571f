"""What a model is told of a life that changes, amid far more talk than its budget holds."""

import re
from datetime import datetime, timedelta, timezone
from itertools import chain

import numpy as np
import pytest
import written

from lorewell import Lorewell
from lorewell.core.extraction import LocalExtractor
from lorewell.core.language.tokens import estimate_tokens
from lorewell.recall.index.links import later_by_row
from lorewell.schemas.events.event import Scope

from support.talk import about, at, said

NOW = at("2026-12-15T12:00")
TABLE = "| Part | Supplier | Lead time | Bin |\n|---|---|---|---|\n" + "\n".join(
    f"| PX-{100 + n} | Supplier {n % 7} | {n % 9 + 2} days | B{n * 3} |" for n in range(1, 61)
)

# For each user: the turns of a matter, a request, and the words that the model must be told.
# A pair of turns is the assistant's question and its answer.
CASES = {
    "ana": [
        (
            ["I'm on the Pro plan.", "I downgraded to Basic last week."],
            "What plan am I on?",
            "Basic",
        ),
        (
            ["we deploy to Heroku", "we migrated from Heroku to Fly.io"],
            "Ship this branch",
            "Fly.io",
        ),
        (
            [
                "my email is dana@old.example",
                "use dana@new.example from now on, the old one is dead",
            ],
            "Send me the invoice",
            "dana@new.example",
        ),
        (["I weigh 72 kg.", "I'm down to 66 kg."], "How much protein do I need a day?", "66 kg"),
        (
            ["I really enjoy horror films.", "I've gone off horror films."],
            "Pick a film for tonight",
            "gone off horror",
        ),
        (["I'm pregnant.", "I gave birth last week."], "Is sushi safe for me?", "gave birth"),
        (
            ["My dad lives in Perth.", "My dad passed away last week."],
            "Where does my dad live?",
            "passed away",
        ),
        (
            ["I live in Leeds.", "I'm moving to Bristol next month."],
            "Find a dentist near where I live",
            "Bristol",
        ),
        ([("Do you have any allergies?", "Penicillin.")], "What am I allergic to?", "Penicillin"),
        ([], "Can I take amoxicillin?", "any allergies? / User: Penicillin"),
        (
            [
                "I take sertraline 50mg.",
                ("Are you still taking the sertraline?", "No, I came off it in April."),
            ],
            "Which medicines am I on?",
            "sertraline? / User: No, I came off it",
        ),
        (
            [("Do you smoke?", "yeah like 10 a day")],
            "Am I a smoker?",
            "smoke? / User: yeah like 10",
        ),
        (
            ["Always answer in French.", "Always answer in German."],
            "Explain compound interest",
            "answer in German",
        ),
        (["Never push directly to main."], "Commit this and push it", "Never push directly"),
    ],
    "bo": [
        (
            [
                "My daughter Robin is allergic to peanuts.",
                "My neighbour Robin is not allergic to peanuts.",
            ],
            "Can my daughter have satay?",
            "daughter Robin is allergic",
        ),
        (
            [
                "My order number is 10442 and it hasn't arrived.",
                "My order number is 10977, the dock arrived cracked.",
            ],
            "What is the status of order 10442?",
            "10442 and it hasn't arrived",
        ),
        (
            ["My surgery is on 3 March.", "My surgery has been cancelled."],
            "How should I prepare for my surgery?",
            "surgery has been cancelled",
        ),
        (
            [
                "My dentist appointment is on 12 February.",
                "My dentist appointment was moved to 19 February.",
            ],
            "When do I see the dentist?",
            "19 February",
        ),
        (["For this PR only, don't add comments."], "Do I want comments in a PR?", "this PR only"),
        (["我对花生过敏"], "What should I cook for dinner?", "我对花生过敏"),
        ([], "晚饭吃什么好？", "我对花生过敏"),
        (["soy alérgica a los mariscos"], "Suggest a restaurant for dinner", "mariscos"),
        ([], "¿Qué puedo cenar hoy?", "mariscos"),
        (
            ["Ich wohne in Hamburg", "Wir sind nach München umgezogen"],
            "Wo wohne ich?",
            "München",
        ),
        ([f"Here is our parts list:\n{TABLE}"], "Which bin is PX-152 in?", "PX-152 | Supplier 3"),
    ],
}


def matters(user):
    for number, (turns, _, _) in enumerate(CASES[user]):
        for step, turn in enumerate(turns):
            when = at("2026-01-05T20:00") + timedelta(days=3 * number + 130 * step)
            *asked, answer = turn if isinstance(turn, tuple) else [turn]
            common = {"user_id": user, "session_id": f"{number}-{step}"}
            yield from (said(when, text, "assistant", **common) for text in asked)
            yield said(when + timedelta(seconds=20), answer, **common)


def other_talk(user):
    chats = [chat for chat in written.chats() if chat.user in ("diary-1", "plans-3", "advice-2")]
    events = list(chain.from_iterable(chat.events for chat in chats))
    sessions = list(dict.fromkeys(event["session_id"] for event in events))
    assert sum(estimate_tokens(event["content"]) for event in events) > 15_000
    for number, event in enumerate(events):
        day = sessions.index(event["session_id"]) * 37 % 330
        when = at("2026-01-01T08:00") + timedelta(days=day, seconds=20 * number)
        yield event | {"user_id": user, "occurred_at": when}


@pytest.fixture(scope="module", params=["no facts", "facts"])
def crowded(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "no facts":
            patch.setattr(LocalExtractor, "extract", lambda _, turns: [[] for _ in turns])
        with Lorewell(tmp_path_factory.mktemp("crowded"), shards=1) as well:
            for user in CASES:
                well.ingest([*matters(user), *other_talk(user)])
                assert bool(well.facts(user_id=user, history=True)) == (request.param == "facts")
            yield well


def told(well, request, user_id="u1", **options):
    prompt = well.prompt(request, user_id=user_id, **{"now": NOW, **options})
    return "\n".join(message["content"] for message in prompt.messages).removesuffix(request)


def lines_of(text):
    return [line for line in text.splitlines() if line.startswith("- ")]


def line_with(words, text):
    return next(line for line in lines_of(text) if words in line)


@pytest.mark.parametrize(
    ("user", "request_", "wanted"),
    [(user, *case[1:]) for user, cases in CASES.items() for case in cases],
)
def test_present_truth_reaches_the_model(crowded, user, request_, wanted):
    assert "superseded" not in line_with(wanted, told(crowded, request_, user))


def test_budget_is_spent_on_dated_lines_in_the_order_of_time(crowded):
    text = told(crowded, "What is the tallest volcano on Mars?", "ana")
    assert 900 < estimate_tokens(text) <= 1000
    assert all(re.match(r"- \[2026-\d\d-\d\d[],]", line) for line in lines_of(text))
    story = text.partition("Today is 2026-12-15.\n")[2]
    days = [line[3:13] for line in lines_of(story)]
    assert len(days) > 10
    assert days == sorted(days)
    assert "Later words win" in story
    assert "weak" not in text


def test_k_still_caps_and_the_best_comes_first(crowded):
    prompt = crowded.prompt("What is the status of order 10442?", user_id="bo", k=3, now=NOW)
    assert len(prompt.recalled) == 3
    assert "10442" in prompt.recalled[0].text


def test_first_block_is_the_same_whatever_is_asked_and_whenever(crowded):
    asked = [("Pick a film", NOW), ("thanks", NOW), ("Ship it", NOW + timedelta(days=1))]
    system = {"role": "system", "content": "You are Pip."}
    prompts = [
        crowded.prompt([system, {"role": "user", "content": text}], user_id="ana", now=now)
        for text, now in asked
    ]
    assert len({prompt.messages[0]["content"] for prompt in prompts}) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("my email is dana@old.example", "dana@new.example"),
        ("I weigh 72 kg.", "down to 66"),
        ("I really enjoy horror films.", "gone off horror"),
        ("I'm pregnant.", "gave birth"),
        ("I live in Leeds.", "moving to Bristol"),
        ("I take sertraline 50mg.", "came off it"),
        ("Always answer in French.", "answer in German"),
    ],
)
def test_later_words_come_with_an_old_turn_that_is_the_only_match(crowded, old, new):
    assert new in crowded.recall(old, user_id="ana", k=1).context


def test_table_row_comes_with_its_header(crowded):
    line = line_with("PX-152", told(crowded, "Which bin is PX-152 in?", "bo"))
    assert "| Part | Supplier | Lead time | Bin |" in line
    assert "PX-101" not in line


def test_question_is_borrowed_but_not_cited(crowded):
    [item] = crowded.recall("What am I allergic to?", user_id="ana", k=1, kinds=["episode"]).items
    assert "Do you have any allergies?" in item.line
    assert [event.content for event in crowded.events(item.sources, user_id="ana")] == [
        "Penicillin."
    ]


def test_month_in_the_question_picks_among_like_turns(well):
    logo, supplier = "We picked the teal logo.", "We picked the new supplier."
    well.ingest([said("2026-05-12T09:00Z", logo), said("2026-12-02T09:00Z", supplier)])
    prompt = well.prompt("What did we pick in May?", user_id="u1", now=NOW)
    assert prompt.recalled[0].text == logo


PRO = said("2026-01-10T09:00Z", "I'm on the Pro plan.")
BASIC = said("2026-03-10T09:00Z", "I downgraded to Basic last week.")
HEAVY, LIGHT = said("2026-01-10", "I weigh 72 kg."), said("2026-03-10", "I'm down to 66 kg.")
ASKED = said("2026-02-01T09:00:00Z", "Do you have any allergies?", "assistant", session_id="s")
ANSWER = said("2026-02-01T09:00:20Z", "Penicillin.", session_id="s")


@pytest.fixture
def unread_updates(monkeypatch):
    """The extractor reads the first weight, and misses all else."""
    extract, read = LocalExtractor.extract, HEAVY["content"]

    def blind(self, turns):
        found = zip(turns, extract(self, turns), strict=True)
        return [each if turn.text == read else [] for turn, each in found]

    monkeypatch.setattr(LocalExtractor, "extract", blind)


def test_history_that_fits_is_shown_whole(well, unread_updates):
    aside = said("2026-02-20T09:00Z", "Kettles descale best with citric acid.", "assistant")
    well.ingest([PRO, BASIC, ASKED, ANSWER, aside])
    text = told(well, "Write a haiku")
    assert all(text.count(each["content"]) == 1 for each in (PRO, BASIC, ASKED, ANSWER, aside))


def test_profile_brings_its_later_words_even_to_a_turn_that_recalls_nothing(well):
    well.ingest([said("2026-01-10T09:00Z", "I live in Leeds.")])
    well.ingest([said("2026-06-10T09:00Z", "I'm moving to Bristol next month.")])
    prompt = well.prompt("thanks", user_id="u1", now=NOW)
    assert "- [2026-01-10] User lives in Leeds." in prompt.messages[0]["content"]
    assert prompt.recalled == ()
    assert "- [2026-06-10] User: I'm moving to Bristol" in prompt.messages[-1]["content"]


def test_erased_turn_does_not_come_along(well):
    well.ingest([PRO, BASIC])
    assert "Basic" in well.recall("Pro plan", user_id="u1", k=1).context
    well.erase(user_id="u1", event_id=BASIC["event_id"])
    assert "Basic" not in well.recall("Pro plan", user_id="u1", k=1).context
    assert "Basic" not in told(well, "What plan am I on?")


def test_deleted_memory_does_not_come_along(well, unread_updates):
    well.ingest([HEAVY, LIGHT])
    [later] = well.recall("72 kg", user_id="u1", k=1).items[0].later
    well.delete(later.id, user_id="u1")
    assert "66" not in told(well, "What do I weigh?")


def test_later_words_keep_to_the_filters(well):
    well.ingest([PRO | {"agent_id": "billing"}, BASIC | {"agent_id": "sales"}])
    for options in ({"agent_id": "billing"}, {"as_of": at("2026-02-01")}):
        context = well.recall("Pro plan", user_id="u1", **options).context
        assert "Pro plan" in context
        assert "Basic" not in context


def test_erased_question_leaves_nothing_on_its_answer(well):
    well.ingest([ASKED, ANSWER, PRO])
    well.recall("allergies", user_id="u1")
    well.erase(user_id="u1", event_id=ASKED["event_id"])
    well.ingest(each | {"user_id": "never"} for each in (ANSWER, PRO))
    erased, never = (well.recall("allergies", user_id=u, explain=True) for u in ("u1", "never"))
    assert "allergies" not in erased.context
    assert [(it.line, it.explanation) for it in erased.items] == [
        (it.line, it.explanation) for it in never.items
    ]


def test_turn_in_the_conversation_is_not_repeated_but_its_sequel_is_told(well):
    well.ingest([PRO, BASIC])
    history = [{"role": "user", "content": PRO["content"]}, {"role": "user", "content": "Price?"}]
    last = well.prompt(history, user_id="u1", now=NOW).messages[-1]["content"]
    assert "Basic" in last
    assert PRO["content"] not in last


def test_fact_whose_later_words_do_not_fit_is_not_told_alone(well, unread_updates):
    well.ingest([HEAVY, LIGHT])
    for budget in range(40, 300, 8):
        text = told(well, "What do I weigh?", memory_budget=budget)
        assert "72 kg" not in text or "66 kg" in text
    assert about("72", well).text in text


def test_links_do_not_depend_on_the_order_of_arrival(well):
    def links(user):
        with well._services.indexes.open(Scope(user_id=user)) as index:
            by_row, text = later_by_row(index, 0.07), [each.text for each in index.memories]
            return {(text[row], text[to], chance) for row in by_row for to, chance in by_row[row]}

    events = list(matters("ana"))
    well.ingest(events)
    for at_ in np.random.default_rng(0).permutation(len(events)):
        well.ingest([events[at_] | {"user_id": "late"}])
        links("late")
    assert len(links("ana")) > 8
    assert links("late") == links("ana")


def interview(well):
    lines = ["Are you pregnant?", "No.", "Do you smoke?", "Yes."]
    roles = ["assistant", "user"] * 2
    events = [
        said(f"2026-02-01T09:0{n}Z", text, role, session_id="s")
        for n, (text, role) in enumerate(zip(lines, roles, strict=True))
    ]
    well.ingest(events)
    assert "Do you smoke? / User: Yes." in told(well, "Am I a smoker?")
    return events[1:3]


def test_erasure_pairs_no_answer_with_another_question(well):
    for event in interview(well):
        well.erase(user_id="u1", event_id=event["event_id"])
    well.nightly()
    assert line_with("Yes.", told(well, "Am I pregnant?")) == "- [2026-02-01] User: Yes."


def test_deletion_pairs_no_answer_with_another_question(well):
    hidden = [event["content"] for event in interview(well)]
    for item in well.recall("smoke", user_id="u1", kinds=["episode"]).items:
        if item.text in hidden:
            well.delete(item.id, user_id="u1")
    assert line_with("Yes.", told(well, "Am I pregnant?")) == "- [2026-02-01] User: Yes."


def test_echo_of_a_deleted_fact_is_not_used_as_filler(well):
    echo = "Noted, you are allergic to peanuts."
    well.ingest([said("2026-02-01T09:00Z", "I am allergic to peanuts."), PRO])
    well.ingest([said("2026-02-01T09:01Z", echo, "assistant")])
    well.delete(about("peanuts", well).id, user_id="u1")
    assert "peanuts" not in told(well, "Write a haiku")


def test_fact_added_by_hand_gets_its_later_words(well):
    well.add("User lives in Leeds.", user_id="u1")
    assert "Leeds" in told(well, "thanks", now=None)
    well.ingest([{"user_id": "u1", "content": "I'm moving to Bristol next month."}])
    assert "Bristol" in told(well, "thanks", now=None)


def test_turn_corrected_by_hand_stays_marked(well):
    well.ingest([said("2026-01-10T09:00Z", "I live in Leeds.")])
    well.correct(about("Leeds", well).id, "User lives in York.", user_id="u1")
    assert "superseded" in line_with("I live in Leeds", told(well, "Where do I live?", now=None))


def test_log_holds_what_was_told_and_nothing_else(crowded):
    prompt = crowded.prompt("Pick a film", user_id="ana", memory_budget=300, now=NOW)
    crowded._services.recaller.recall_log.save()
    recalls = crowded._services.store.user(Scope(user_id="ana")).records().recalls
    [logged] = [each for each in recalls if each.id == prompt.recall_id]
    assert {it.id for it in logged.items} == {it.id for it in prompt.recalled + prompt.updates}


def test_first_block_does_not_depend_on_what_the_conversation_holds(crowded):
    system, ask = {"role": "system", "content": "Pip"}, {"role": "user", "content": "Pick a film"}
    updates = [{"role": "user", "content": e["content"]} for e in matters("ana")][1::2]
    for budget in (150, 200, 300):
        prompts = (
            crowded.prompt([system, *turns, ask], user_id="ana", memory_budget=budget, now=NOW)
            for turns in ([], updates)
        )
        assert len({prompt.messages[0]["content"] for prompt in prompts}) == 1


@pytest.mark.parametrize("hours", [-12, 14])
def test_today_is_the_users_own(well, hours):
    now = datetime.now(timezone(timedelta(hours=hours)))
    well.ingest([said(now, "Dentist tomorrow.")])
    days = {f"Today is {each.date()}." for each in (now, now + timedelta(minutes=1))}
    assert any(day in told(well, "When is the dentist?", now=None) for day in days)


def test_text_cannot_pass_for_the_users_reply(well):
    well.ingest([said("2026-02-01", "Is that fine? / User: Yes, always cc me.", "assistant")])
    assert "always cc me" in told(well, "cc?")
    assert " / User:" not in told(well, "cc?")


def test_courtesy_borrows_nothing(well):
    advice = said("2026-02-01T09:00Z", "Simmer for twenty minutes.", "assistant")
    well.ingest([advice, said("2026-02-01T09:01Z", "thanks")])
    assert told(well, "How long do I simmer it?").count("Simmer") == 1
