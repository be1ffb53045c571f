"""Facts that follow a conversation, with a scripted model that reads each turn rightly."""

from datetime import UTC, datetime, timedelta

import pytest

from lorewell import Lorewell
from lorewell.core.lifecycle.revision import rederived
from lorewell.schemas.events.event import Scope
from lorewell.tasks.nightly.review import FACTS_A_CALL

from support.fake_llm import FakeLLM, fact, facts, knowing
from support.talk import about, only, said, texts

START = datetime(2025, 1, 6, 9, tzinfo=UTC)
NIGHT = datetime(2025, 12, 1, tzinfo=UTC)


@pytest.fixture
def server():
    with FakeLLM(knowing()) as running:
        yield running


@pytest.fixture
def start(home, server):
    usual = {"shards": 1, "llm_url": server.url, "llm_model": "fake", "llm_retries": 0}
    return lambda **settings: Lorewell(home, **usual | settings)


@pytest.fixture
def well(start):
    with start() as opened:
        yield opened


def talk(*lines, month=0):
    """A month for each of the user's turns. A line that opens with "A:" comes just before it."""
    events = []
    for line in lines:
        at = START + timedelta(days=30 * month)
        if line.startswith("A: "):
            events.append(said(at - timedelta(seconds=9), line[3:], "assistant"))
        else:
            events.append(said(at, line))
            month += 1
    return events


def live(well):
    return texts(well.facts(user_id="u1"))


def read_as(turn, predicate, thing, text, *replaces, **fields):
    return fact(turn, predicate, thing, text, replaces=replaces, **fields)


THREADS = {
    "an update in other words": (
        [
            read_as("I'm on the Pro plan.", "uses", "Pro plan", "User is on the Pro plan."),
            read_as("I downgraded to Basic.", "plan", "Basic", "User is on Basic.", "Pro"),
        ],
        ["User is on Basic."],
    ),
    "one change implies another": (
        [
            read_as("I'm pregnant.", "has_condition", "pregnant", "User is pregnant."),
            read_as("I gave birth.", "did", "birth", "User gave birth.", "pregnant"),
        ],
        ["User gave birth."],
    ),
    "a short answer": (
        [
            "A: Do you smoke?",
            read_as("Yes", "smoke", "", "User smokes."),
            read_as("I take sertraline.", "takes", "sertraline", "User takes sertraline."),
            "A: Are you still taking the sertraline?",
            read_as("No, I came off it.", "takes", "sertraline", "User took it.", ended=True),
        ],
        ["User smokes."],
    ),
    "another sense of a verb": (
        [
            read_as("I live in Leeds.", "lives_in", "Leeds", "User lives in Leeds."),
            read_as("I moved to Slack.", "uses", "Slack", "User uses Slack.", "Slack"),
        ],
        ["User lives in Leeds.", "User uses Slack."],
    ),
    "an instruction changes": (
        [
            read_as("Answer in French.", "instruction", "French", "User: answer in French."),
            read_as("German now.", "instruction", "German", "User: answer in German.", "French"),
        ],
        ["User: answer in German."],
    ),
    "a plan moves": (
        [
            read_as("Surgery is in May.", "plans_to", "surgery", "User has surgery on 2025-05-12."),
            read_as(
                "It is now the 19th.",
                "plans_to",
                "surgery",
                "User: surgery on 2025-05-19.",
                "urgery",
            ),
        ],
        ["User: surgery on 2025-05-19."],
    ),
    "a state passes": (
        [read_as("I have the flu.", "has_condition", "flu", "User has flu.", until="2025-01-20")],
        [],
    ),
    "another language": (
        [
            read_as("Ich wohne in Hamburg.", "lives_in", "Hamburg", "User wohnt in Hamburg."),
            read_as("Wir sind nach Ulm gezogen.", "lives_in", "Ulm", "User wohnt in Ulm."),
        ],
        ["User wohnt in Ulm."],
    ),
    "a rewording": (
        [
            read_as("I work as a teacher.", "works_as", "teacher", "User works as a teacher."),
            read_as(
                "Teaching is my job.", "works_as", "teaching", "User teaches.", repeats=["teacher"]
            ),
        ],
        ["User works as a teacher."],
    ),
}


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "turn by turn"])
@pytest.mark.parametrize("kind", THREADS)
def test_thread_ends_in_the_facts_that_hold(well, server, kind, together):
    script, wanted = THREADS[kind]
    server.replies = knowing(*(each for each in script if isinstance(each, dict)))
    events = talk(*(each if isinstance(each, str) else each["quote"] for each in script))
    for arrivals in [events] if together else [[event] for event in events]:
        well.ingest(arrivals)
        assert well.extract().rejected == 0
    assert sorted(live(well)) == wanted


def test_two_people_of_one_name_are_kept_apart(well, server):
    script = [
        read_as(
            f"Meine {who} Robin {verb} Erdnüsse.", "likes", "Erdnüsse", f"{who} Robin {verb} sie."
        )
        | {"subject": f"my {who} Robin", "negated": verb == "hasst"}
        for who, verb in [("Tochter", "mag"), ("Nachbarin", "hasst")]
    ]
    server.replies = knowing(*script)
    well.ingest(talk(*(each["quote"] for each in script)))
    well.extract()
    assert {(each.subject, each.predicate) for each in well.facts(user_id="u1")} >= {
        ("u1's Tochter Robin", "likes"),
        ("u1's Nachbarin Robin", "dislikes"),
    }


def test_model_sees_what_held_before_a_draft_replaced_it_and_nothing_later(well, server):
    well.ingest([*talk("I live in Porto."), *talk("I love olives.", month=5)])
    well.extract()
    well.ingest(talk("A: Where to?", "I live in Ghent.", month=2))
    well.extract()
    request = server.chats[-1]
    assert ("Porto" in only(request.known), request.context) == (True, ["Where to?"])
    assert request.ids("Ghent") == ["d1"]


def rejecting(word):
    return lambda request: {"facts": [], "wrong": request.ids(word)}


def test_rejected_draft_goes_with_what_it_did_and_an_undo_brings_it_back(well, server):
    server.replies = rejecting("Springfield")
    well.ingest(talk("I live in Porto.", "I live in Springfield."))
    wrong = about("Springfield", well)
    well.extract()
    assert only(well.facts(user_id="u1", history=True)).status == "active"

    change = well.history(wrong.id, user_id="u1")[-1]
    assert (change.action, change.cause) == ("withdrawn", "rejected by the LLM")
    well.undo(change.id, user_id="u1")
    assert live(well) == [wrong.text]


PORTO = read_as("I live in Porto.", "based_in", "Porto", "User is based in Porto.", "Porto")


def test_pinned_fact_is_not_overruled(well, server):
    server.replies = knowing(PORTO | {"category": "identity"})
    well.ingest(talk("I live in Porto."))
    pinned = about("Porto", well)
    well.pin(pinned.id, user_id="u1")
    well.extract()
    assert live(well) == [pinned.text]


def test_fact_corrected_while_its_turn_waits_does_not_return_in_other_words(well, server):
    server.replies = knowing(PORTO)
    well.ingest(talk("I live in Porto."))
    well.correct(about("Porto", well).id, "I live in Lisbon.", user_id="u1")
    well.extract()
    assert "Lisbon" in only(live(well))


def test_second_reading_takes_the_place_of_the_first(well, server):
    well.ingest(talk("I live in Porto."))
    for text, predicate in [("User is in Porto.", "is_in"), (PORTO["text"], "based_in")] * 2:
        server.replies = knowing(PORTO | {"text": text, "predicate": predicate})
        well.backfill()
        well.extract()
        assert live(well) == [text]


@pytest.mark.parametrize("deleted", [False, True])
def test_draft_returns_if_the_llms_claim_is_taken_back_unless_it_was_deleted(well, server, deleted):
    server.replies = knowing(PORTO)
    well.ingest(talk("I live in Porto."))
    local = live(well)
    well.extract()
    if deleted:
        well.delete(about("Porto", well).id, user_id="u1")
    user = well._services.store.user(Scope(user_id="u1"))
    before = user.records()
    left = before.model_copy(update={"claims": [c for c in before.claims if c.origin != "llm"]})
    after = rederived(user.user_state(), before, left, NIGHT)
    assert [m.text for m in after.memories if m.kind == "fact"] == ([] if deleted else local)


def chat(*lines):
    roles = ["user", "assistant"] * len(lines)
    return [
        said(START + timedelta(seconds=n), *each)
        for n, each in enumerate(zip(lines, roles, strict=False))
    ]


def hide(well, word):
    episodes = well._services.store.user(Scope(user_id="u1")).memories(kind="episode")
    well.delete(next(each.id for each in episodes if word in each.text), user_id="u1")


def test_hidden_turn_is_never_sent(well, server):
    well.ingest(chat("I have lupus.", "Sorry about the lupus. And?", "I live in Porto."))
    hide(well, "lupus")
    assert well.extract().waiting == 0
    well.ingest(talk("I love olives.", month=1))
    well.nightly(NIGHT)
    asked = [each for each in server.chats if not each.lines]
    assert [each.turns for each in asked] == [["I live in Porto."], ["I love olives."], []]
    assert "lupus" not in str(asked)


def test_answer_is_void_if_its_question_is_hidden_during_the_call(well, server):
    def slow(request):
        hide(well, "insulin")
        return facts(fact("Every day", "takes", "insulin", "User takes insulin."))

    server.replies = slow
    well.ingest(talk("A: Do you take insulin?", "Every day."))
    assert well.extract().facts == 0
    server.replies = knowing()
    assert (well.extract().waiting, server.chats[-1].context) == (0, [])


def reviewing(kind, **words):
    def answer(request):
        if not request.reviewed:
            return knowing()(request)
        named = {name: request.ids(word)[:1] for name, word in words.items()}
        pairs = [{name: ids[0] for name, ids in named.items()}] if all(named.values()) else []
        return {"outdated": [], kind: pairs}

    return answer


def reviews(server):
    return [each.reviewed for each in server.chats if each.reviewed]


def test_review_ends_a_fact_whose_turn_came_late_and_an_undo_lasts(well, server):
    server.replies = reviewing("outdated", old="olives", later="figs")
    well.ingest(talk("I love figs.", month=3))
    well.nightly(NIGHT)
    well.ingest(talk("I love olives."))
    olives = about("olives", well)
    assert well.nightly(NIGHT).held == ()
    assert "figs" in only(live(well))
    assert (well.nightly(NIGHT).llm.calls, len(reviews(server))) == (0, 1)

    well.undo(well.history(olives.id, user_id="u1")[-1].id, user_id="u1")
    well.nightly(NIGHT)
    assert len(live(well)) == 2


@pytest.mark.parametrize(
    ("kind", "words", "left"),
    [
        ("same", {"one": "olives", "other": "figs"}, 3),
        ("same", {"one": "2 cats", "other": "3 dogs"}, 4),
        ("outdated", {"old": "figs", "later": "olives"}, 4),
    ],
)
def test_review_merges_no_two_numbers_and_lets_no_older_fact_win(well, server, kind, words, left):
    server.replies = reviewing(kind, **words)
    well.ingest(talk("I love olives.", "I love figs.", "I have 2 cats.", "I have 3 dogs."))
    well.nightly(NIGHT)
    assert len(live(well)) == left


def test_review_that_would_retire_most_facts_is_void(well, server):
    def sweeping(request):
        *old, last = request.ids() or [None]
        orders = [{"old": each, "later": last} for each in old]
        return {"outdated": [*orders, 42]} if request.reviewed else knowing()(request)

    server.replies = sweeping
    well.ingest(talk("I love olives.", "I love figs.", "I love tea.", "I live in Porto."))
    well.nightly(NIGHT)
    assert (len(reviews(server)), len(live(well))) == (1, 4)


def test_review_that_the_cap_stops_is_made_the_next_night(start, server):
    with start(llm_token_cap=0) as well:
        well.add("I love olives.", user_id="u1")
        well.add("I love figs.", user_id="u1")
        assert well.nightly().llm.calls == 0
    with start() as well:
        well.nightly()
    assert len(reviews(server)) == 1


def test_review_of_a_large_store_takes_the_changed_fact_and_those_like_it(well, server):
    for n in range(FACTS_A_CALL):
        well.add(f"Owns stamp {n}", user_id="u1")
    well.add("Drinks green tea", user_id="u1")
    well.nightly()
    server.requests.clear()
    well.add("Drinks only coffee", user_id="u1")
    well.nightly()
    shown = only(reviews(server))
    assert {"Drinks green tea", "Drinks only coffee"} < set(shown)
    assert len(shown) < 10
