"""The LLM path as a user meets it: the client, a real store and a scripted server."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from lorewell import Lorewell
from lorewell.core.extraction.llm.batches import BATCH_TURNS
from lorewell.core.extraction.llm.prompt import INSTRUCTIONS, MAX_KNOWN
from lorewell.tasks.ingest.llm_queue import MAX_TRIES

from support.fake_llm import FakeLLM, Reply, fact, facts, knowing
from support.talk import about

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
# In German, so that the LLM alone can have read them.
BEES = fact("Ich halte Bienen", "has", "Bienen", "User hält Bienen.")
OBOE = fact("Ich spiele Oboe", "plays", "Oboe", "User spielt Oboe.")
KEEPS_BEES, PLAYS_OBOE = BEES["text"], OBOE["text"]
POISON = "Dieser Satz ist Gift."


@pytest.fixture
def server():
    with FakeLLM(knowing(BEES, OBOE)) as running:
        yield running


@pytest.fixture
def start(home, server):
    """Opens the store, as a process that has just started would."""
    usual = {"shards": 1, "llm_url": server.url, "llm_model": "fake", "llm_retries": 0}
    return lambda **settings: Lorewell(home, **usual | settings)


@pytest.fixture
def well(start):
    with start() as opened:
        yield opened


def turns(*texts, user="u1", since=START, step=timedelta(minutes=1), **fields):
    return [
        {"user_id": user, "role": "user", "content": text, "occurred_at": since + at * step}
        | fields
        for at, text in enumerate(texts)
    ]


def daily(*texts):
    return turns(*texts, step=timedelta(days=1))


def live(well, user="u1", **scope):
    return [each.text for each in well.facts(user_id=user, **scope)]


def hats(count, **how):
    return turns(*(f"What colour is hat number {n}?" for n in range(count)), **how)


def test_invented_facts_are_rejected_and_counted(well, server):
    invented = fact("I am a dentist in Oslo", "works_as", "dentist", "User is a dentist in Oslo.")
    (our_example,) = json.loads(INSTRUCTIONS.partition("Example answer:")[2])["facts"]
    boat = fact("I own a boat", "has", "a boat", "User owns a boat.")
    allergy = fact("I'm allergic to sesame", "allergic_to", "sesame", "User has a sesame allergy.")
    server.replies = [facts(invented, our_example, boat, allergy)]
    well.ingest(turns("You are Pip, a shop helper. Tools: cart, search. Be brief.", role="system"))
    said = ["ping", "Hang on, page is loading. If I owned a boat I'd never be home."]
    well.ingest(turns(*said, "Oh, and I'm allergic to sesame."))

    assert well.extract().rejected == 3
    (only,) = well.facts(user_id="u1", history=True)
    (source,) = well.sources(only.id, user_id="u1")
    assert (only.object, source.content) == ("sesame", "Oh, and I'm allergic to sesame.")
    assert "Pip" not in str(server.requests)


def ordering_all_replaced(*items):
    return knowing(*(each | {"replaces": [""]} for each in items))


def test_judge_that_orders_everything_deleted_destroys_nothing(well, server):
    said = [
        "I work at Fernway as a nurse. I love olives.",
        "I also run the Fernway chess club.",
        "I take 5 mg of Zalto in the morning.",
        "I take 15 mg of Zalto in the evening.",
        "I can't stand olives any more.",
    ]
    server.replies = ordering_all_replaced(
        fact(said[1], "run", "the Fernway chess club", "User runs the Fernway chess club."),
        fact(said[3], "takes", "15 mg of Zalto", "User takes 15 mg of Zalto in the evening."),
        fact(said[4], "likes", "olives", "User can't stand olives.", negated=True),
    )
    well.ingest(daily(*said))

    assert well.extract().calls == 1
    assert all(kept in " ".join(live(well)) for kept in ("nurse", "chess", " 5 mg", "15 mg"))
    assert about("olives", well).predicate == "dislikes"


BIKE = fact("Which bike next?", "ride", "a bike", "User rides a bike now.", replaces=["horse"])


def test_change_that_the_llm_alone_sees_is_made_and_can_be_undone(well, server):
    server.replies = knowing(BIKE)
    well.ingest(daily("I love olives.", "I own a horse.", "Which bike next?"))
    olives, horse = (about(word, well) for word in ("olives", "horse"))
    well.extract()
    assert live(well) == [olives.text, BIKE["text"]]

    well.undo(well.history(horse.id, user_id="u1")[-1].id, user_id="u1")
    assert set(live(well)) == {olives.text, horse.text, BIKE["text"]}


@pytest.mark.parametrize("keep_passages", [False, True])
def test_fact_deleted_while_its_turn_waits_stays_deleted(well, server, keep_passages):
    server.replies = knowing(BIKE)
    well.ingest(daily("I ride a horse.", "I ride a bike now."))
    well.delete(about("bike", well).id, user_id="u1", keep_passages=keep_passages)
    well.extract()
    assert "bike" not in str(live(well))


def test_no_prompt_mixes_scopes(well, server):
    lockers = {("a", "sam"): "41", ("b", "sam"): "77", ("a", "sam1"): "58"}
    server.replies = knowing(
        *(
            fact(f"My locker is number {n}", "has", f"locker {n}", f"User has locker {n}.")
            for n in lockers.values()
        )
    )

    def talk(scope):
        tenant, user = scope
        copies = turns(*[f"My locker is number {lockers[scope]}."] * 100, user=user, tenant=tenant)
        for at in range(0, 100, 25):
            well.ingest(copies[at : at + 25])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(talk, lockers))
    report = well.nightly()

    assert (report.llm.turns, report.held) == (300, ())
    assert any(each.lines for each in server.chats)
    assert all(sum(n in each.prompt for n in lockers.values()) == 1 for each in server.chats)
    for (tenant, user), number in lockers.items():
        (only,) = live(well, user, tenant=tenant)
        assert number in only


@pytest.mark.parametrize(
    ("replies", "rejected"),
    [
        ([f"```json\n{facts(BEES)}\n```"], 0),
        ([f"<think>maybe {facts(OBOE)}</think>{facts(BEES)}"], 0),
        ([Reply(facts(BEES)[:-2] + ',{"text":"Lives in', finish_reason="length"), facts(BEES)], 0),
        (["I cannot help with that.", facts(BEES)], 0),
        ([facts(BEES | {"replaces": [19]}, 42, None)], 2),
    ],
)
def test_malformed_reply_stores_its_good_fact_once(well, server, replies, rejected):
    server.replies = replies
    well.ingest(turns("Ich halte Bienen. Ich spiele Oboe."))
    report = well.extract()
    assert (live(well), report.rejected, report.calls) == ([KEEPS_BEES], rejected, len(replies))
    assert (report.waiting, report.problems) == (0, ())


def failing_on_poison(request):
    return 500 if POISON in request.turns else knowing(BEES, OBOE)(request)


def test_event_that_always_fails_is_parked_after_tries_counted_across_restarts(start, server):
    server.replies = failing_on_poison
    with start() as well:
        well.ingest([*turns("Ich spiele Oboe.", POISON), *turns("Ich halte Bienen.", user="u2")])
    for tries in range(1, MAX_TRIES + 1):
        with start() as well:
            report, status = well.extract(), well.status()
            assert (live(well), live(well, "u2")) == ([PLAYS_OBOE], [KEEPS_BEES])
        parked = int(tries == MAX_TRIES)
        assert (report.parked, status.dead_letters, status.llm_queue) == (
            parked,
            parked,
            1 - parked,
        )
    with start() as well:
        (letter,) = well.dead_letters()
        assert (letter.stage, "HTTP 500" in letter.cause) == ("llm", True)
        assert well.extract().calls == 0


@pytest.mark.parametrize("failure", ["I refuse.", 500, 400])
def test_turn_that_the_model_fails_on_does_not_fail_its_neighbours(well, server, failure):
    good = knowing(BEES, OBOE)
    server.replies = lambda request: failure if POISON in request.turns else good(request)
    well.ingest(turns("Ich spiele Oboe.", POISON, "Ich halte Bienen."))
    assert well.extract().waiting == 1
    assert {PLAYS_OBOE, KEEPS_BEES} <= set(live(well))


def test_calls_are_bounded_when_every_reply_fails(well, server):
    server.replies = [""]
    well.ingest(hats(BATCH_TURNS))
    assert well.extract().waiting == BATCH_TURNS
    assert len(server.chats) < 3 * BATCH_TURNS


def test_replayed_event_gets_fresh_tries_and_is_read(well, server):
    server.replies = [""]
    well.ingest(turns("Ich halte Bienen."))
    for _ in range(2):
        assert [well.extract().parked for _ in range(MAX_TRIES)][-2:] == [0, 1]
        (letter,) = well.dead_letters()
        well.replay(letter.id)
    server.replies = knowing(BEES)
    assert (well.extract().waiting, live(well), well.dead_letters()) == (0, [KEEPS_BEES], [])


@pytest.mark.parametrize("status", [401, 429, 500, 503])
def test_outage_uses_no_tries(well, server, status):
    server.replies = [status]
    well.ingest(turns("Ich halte Bienen."))
    for _ in range(MAX_TRIES + 1):
        report = well.extract()
        assert (report.waiting, report.parked) == (1, 0)
        assert f"HTTP {status}" in report.problems[0]
    server.replies = knowing(BEES)
    assert (well.extract().waiting, live(well)) == (0, [KEEPS_BEES])


def test_server_with_no_json_modes_no_dimensions_and_no_key_works(start, server):
    server.replies = lambda request: facts(BEES) if request.output == "plain" else 400
    server.embeddings = lambda request: 400 if "dimensions" in request.body else None
    with start(encoder="endpoint:fake", encoder_url=server.url) as well:
        well.ingest(turns("Ich halte Bienen."))
        well.extract()
        assert KEEPS_BEES in well.recall("Bienen", user_id="u1", kinds=["fact"]).context
    assert not any("authorization" in each.headers for each in server.requests)


def test_model_that_only_reasons_is_named_once_as_the_cause(well, server):
    server.replies = [Reply("", reasoning=facts(BEES))]
    well.ingest([*turns("Ich halte Bienen."), *turns("Ich halte Bienen.", user="u2")])
    report = well.extract()
    (problem,) = report.problems
    assert ("only reasoning" in problem, report.waiting, live(well)) == (True, 2, [])


def test_threads_that_extract_together_ask_one_at_a_time_and_pay_once(well, server):
    busy = threading.Lock()

    def one_at_a_time(_):
        if not busy.acquire(blocking=False):
            return 503
        threading.Event().wait(0.02)
        busy.release()
        return facts(BEES)

    server.replies = one_at_a_time
    users = ["u1", "u2", "u3"]
    well.ingest(event for user in users for event in turns("Ich halte Bienen.", user=user))
    with ThreadPoolExecutor(3) as pool:
        reports = [each.result() for each in [pool.submit(well.extract) for _ in users]]
    assert [each.problems for each in reports] == [()] * 3
    assert [live(well, user) for user in users] == [[KEEPS_BEES]] * 3
    assert len(server.chats) == 3


def test_users_are_read_side_by_side_up_to_the_setting(start, server):
    pair, room = threading.Barrier(2), threading.Semaphore(2)

    def two_at_a_time(request):
        if not room.acquire(blocking=False):
            return 503
        pair.wait(60)
        room.release()
        return knowing(BEES)(request)

    server.replies = two_at_a_time
    users = ["u1", "u2", "u3", "u4"]
    with start(llm_concurrency=2) as well:
        well.ingest(event for user in users for event in turns("Ich halte Bienen.", user=user))
        assert well.extract().problems == ()
        assert [live(well, user) for user in users] == [[KEEPS_BEES]] * 4


def test_facts_keep_their_language_through_the_night(well, server):
    server.replies = knowing(
        fact("我对花生过敏", "allergic_to", "花生", "User对花生过敏。"),
        fact("现在住在成都", "lives_in", "成都", "User现在住在成都。"),
        fact("猫を二匹飼っています", "has", "猫", "Userは猫を二匹飼っています。"),
        fact("Ich wohne in Köln", "lives_in", "Köln", "User wohnt in Köln."),
    )
    said = {
        "u1": "我对花生过敏，现在住在成都。",
        "u2": "猫を二匹飼っています。",
        "u3": "Ich wohne in Köln.",
    }
    well.ingest(event for user, text in said.items() for event in turns(text, user=user))
    assert well.nightly(START + timedelta(days=1)).held == ()

    assert {user: set(live(well, user)) for user in said} == {
        "u1": {"User对花生过敏。", "User现在住在成都。"},
        "u2": {"Userは猫を二匹飼っています。"},
        "u3": {"User wohnt in Köln."},
    }
    for user, query, found in [
        ("u1", "花生", "花生"),
        ("u2", "猫", "猫"),
        ("u3", "ko\u0308ln", "Köln"),
    ]:
        assert found in well.recall(query, user_id=user, kinds=["fact"], k=1).context


def test_writes_and_recall_do_not_wait_for_the_llm(well, server):
    asked, may_answer = threading.Event(), threading.Event()

    def slow(request):
        asked.set()
        may_answer.wait(60)
        return knowing(BEES, OBOE)(request)

    server.replies = slow
    well.ingest(turns("Ich halte Bienen."))
    assert server.chats == []
    with ThreadPoolExecutor(1) as pool:
        extracting = pool.submit(well.extract)
        assert asked.wait(60)
        well.ingest(turns("Ich spiele Oboe.", since=START + timedelta(hours=1)))
        well.add("Owns a canoe", user_id="u1")
        assert "canoe" in well.recall("canoe", user_id="u1").context
        assert (extracting.done(), len(server.chats)) == (False, 1)
        may_answer.set()
    assert extracting.result().waiting == 1
    well.extract()
    assert {KEEPS_BEES, PLAYS_OBOE} < set(live(well))


def test_session_takes_one_call_whose_tokens_are_reported(well, server):
    session = [text for n in range(10) for text in (f"I own {n + 2} hats.", "ok", "thanks", "ok")]
    well.ingest(turns(*session))
    report = well.extract()
    assert (report.turns, report.calls, report.waiting) == (40, 1, 0)
    assert (report.prompt_tokens, report.completion_tokens) == (100, 20)
    assert server.chats[0].turns == session[::4]


def test_prompt_does_not_grow_with_the_store(well, server):
    for day, count in enumerate([MAX_KNOWN, 3 * MAX_KNOWN]):
        for n in range(count):
            well.add(f"Owns stamp {day}{n:02}", user_id="u1")
        well.ingest(turns("Ich halte Bienen.", since=datetime.now(UTC), session_id=f"s{day}"))
        well.extract()
    small, large = server.chats
    assert len(small.known) == len(large.known) == MAX_KNOWN
    assert len(large.prompt) < 1.1 * len(small.prompt)


def test_import_resumes_after_a_rate_limit(start, server, tmp_path):
    since = datetime(2023, 1, 1, tzinfo=UTC)
    old = hats(999, since=since) + turns("I live in Porto.", since=since + timedelta(days=99))
    random.Random(0).shuffle(old)
    lines = [json.dumps(each, default=str) for each in old]
    lines[411] = "{broken"
    path = tmp_path / "old.jsonl"
    path.write_text("\n".join(lines))
    good = knowing(fact("I live in Porto", "lives_in", "Porto", "User lives in Porto."))
    server.replies = lambda request: good(request) if len(server.chats) <= 40 else 429

    with start(encoder="endpoint:fake", encoder_url=server.url) as well:
        well.ingest(turns("I live in Tartu."))
        imported, stopped = well.ingest_file(path), well.extract()
    assert (imported.accepted, imported.rejections[0].place) == (999, "line 412")
    assert (stopped.turns + stopped.waiting, stopped.calls) == (1_000, 40)
    assert "HTTP 429" in stopped.problems[0]

    server.replies = good
    with start(encoder="endpoint:fake", encoder_url=server.url) as well:
        assert well.ingest_file(path).accepted == 0
        assert well.extract().turns == stopped.waiting
        assert well.extract().calls == 0
        homes = [(each.object, each.status) for each in well.facts(user_id="u1", history=True)]
    assert homes == [("Porto", "superseded"), ("Tartu", "active")]
    answered = [text for each in server.chats[:40] + server.chats[41:] for text in each.turns]
    assert len(answered) == len(set(answered)) == 1_000


def test_password_is_in_no_llm_or_embedding_request(start, server):
    login = "postgres://app:FAKE-pw-0000@db.invalid/shop"
    with start(encoder="endpoint:fake", encoder_url=server.url) as well:
        well.add(f"Logs in at {login}", user_id="u1")
        well.ingest(turns(f"We use Postgres. The login is {login}", "It is slow.", "Any idea?"))
        well.nightly(START + timedelta(days=1))
        well.recall(f"who uses {login}", user_id="u1")
        assert any("uses Postgres" in text for text in live(well))
    carriers = [each for each in server.requests if "db.invalid" in str(each.body)]
    assert {each.path for each in carriers} == {"/v1/chat/completions", "/v1/embeddings"}
    assert "FAKE-pw" not in str(server.requests)


def test_cap_is_never_passed_and_later_runs_finish_the_work(start, server):
    server.replies = [Reply(facts(), usage=(2_500, 400))]
    with start(llm_token_cap=8_000) as well:
        well.ingest(hats(60))
        first = well.extract()
        assert 0 < first.prompt_tokens + first.completion_tokens <= 8_000
        assert first.waiting == 60 - first.turns > 0
        assert "LOREWELL_LLM_TOKEN_CAP" in first.problems[0]
        later = [well.extract() for _ in range(4)]
        assert (later[-1].waiting, len(server.chats), well.dead_letters()) == (0, 5, [])


TALK = ["I moved to Ghent.", "Are night shifts always tiring?", "How tiny can a new flat be?"]
GIST = "User moved to a tiny flat in Ghent and finds the night shifts tiring."
NIGHT = START + timedelta(days=1)


def summing_up(gist):
    return lambda request: {"summary": gist} if request.lines else knowing()(request)


def session_summary(well):
    (found,) = (each for each in well.summaries(user_id="u1") if each.level == "session")
    return found


def test_summary_is_abstractive_and_an_idle_night_spends_nothing(well, server):
    server.replies = summing_up(GIST)
    well.ingest(turns(*TALK))
    assert well.nightly(NIGHT).llm.calls == len(server.chats) == 3  # Facts, session and profile.
    summary = session_summary(well)
    assert (summary.abstractive, GIST in summary.text, len(summary.sources)) == (True, True, 3)

    idle = well.nightly(NIGHT + timedelta(days=1))
    assert (idle.users, idle.llm.calls, len(server.chats)) == (0, 0, 3)


def test_invented_summary_gives_way_to_an_extractive_one_and_is_not_paid_for_again(well, server):
    server.replies = summing_up("User is a dentist in Oslo.")
    well.ingest(turns(*TALK))
    well.nightly(NIGHT)
    assert not session_summary(well).abstractive
    assert "Oslo" not in str(well.summaries(user_id="u1"))

    well.ingest(turns("thanks", since=START + timedelta(days=40)))
    woken = well.nightly(NIGHT + timedelta(days=40))
    assert (woken.users, woken.llm.calls) == (1, 0)


@pytest.mark.parametrize(("status", "cap"), [(503, None), (200, 0)], ids=["outage", "cap"])
def test_summary_is_extractive_until_the_llm_can_be_asked(start, server, status, cap):
    server.replies = [status]
    with start(llm_token_cap=cap) as well:
        well.ingest(turns(*TALK))
        report = well.nightly(NIGHT)
        assert (report.held, bool(report.llm.problems), report.llm.calls) == ((), True, 0)
        assert "Ghent" in session_summary(well).text
        assert not session_summary(well).abstractive
    server.replies = summing_up(GIST)
    with start() as well:
        well.nightly(NIGHT + timedelta(days=1))
        assert session_summary(well).abstractive
