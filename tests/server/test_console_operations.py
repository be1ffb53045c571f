"""What the console asks of an owner: its files, its lists, its reasons and the log of runs."""

import json
import math
from contextlib import closing
from datetime import timedelta

import httpx2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell import Lorewell, TransientError
from lorewell.context import Compressor
from lorewell.core.language.text import words
from lorewell.http.backend import nightly as night
from lorewell.infra.store.control.runs import KEPT_RUNS, Runs
from lorewell.infra.store.database import Database, migrations
from lorewell.recall.ranking.explanations import reasons_for
from lorewell.recall.ranking.models import UNFITTED, for_default_encoder
from lorewell.recall.ranking.network import Features, Ranker
from lorewell.schemas.api.console import Page
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.reports import HeldUser, NightlyReport
from lorewell.server.console.masking import masked
from lorewell.server.console.routes import CONSOLE_OPERATIONS
from lorewell.tasks.nightly import run as nightly

from support.cluster import NIGHT, pair  # noqa: F401
from support.disk import on_disk, uncompressed  # noqa: F401
from support.fake_llm import FakeLLM
from support.feedback import Product
from support.servers import as_owner, bearer, served
from support.talk import BagEncoder, about, at, only, said

LIFE = [
    said("2025-01-10T10:00", "I live in Porto. I have a cat."),
    said("2025-01-10T10:20", "My brother hates cats."),
    said("2025-09-01T09:00", "I've moved to Ghent.", session_id="s1"),
    said("2025-09-01T23:00", "I am allergic to sesame.", session_id="s1"),
    said("2025-10-01T09:00", "Hello again."),
]


@pytest.fixture
def store(home):
    with Lorewell(home, shards=2, encoder=BagEncoder()) as opened:
        opened.ingest(LIFE)
        yield opened


@pytest.fixture
def http(store, home):
    with served(store) as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
        client.headers.update(as_owner(home))
        yield client


@pytest.fixture
def ask(http):
    return lambda name, **body: (
        http.post(f"/console/api/{name}", json=body).raise_for_status().json()
    )


def asked_of(url, name, headers):
    path = f"{url}/console/api/{name}"
    return httpx2.post(path, headers=headers, trust_env=False, timeout=60).json()


def runs_of(well):
    return well._services.store.runs.recent()


def test_files_need_no_key_and_everything_else_does(http):
    del http.headers["Authorization"]
    page = http.get("/", follow_redirects=True)
    assert (page.status_code, page.url.path) == (200, "/console/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert http.get("/console/main.js").headers["content-type"].startswith("text/javascript")
    for path in ("api/allowed", "..%2Fdesk.py", "desk.py"):
        assert http.get(f"/console/{path}").status_code == 401
    assert {http.post(each.path, json={}).status_code for each in CONSOLE_OPERATIONS} == {401}


def test_each_key_reaches_only_its_own_and_is_told_what_it_may_call(store, http):
    store.ingest([said("2025-01-01", "I keep bees.", user_id=u, tenant="shop") for u in "ab"])
    store.ingest([said("2025-01-01", "I keep bees.", user_id="a", tenant="club")])
    of_user = {"user", "has_opted_out", "explain", "memories", "changes", "graph"}
    of_user |= {"sessions", "conversation", "overview", "tagged_passages"}
    of_tenant = of_user | {"users", "user_by_key"}
    of_store = of_tenant | {"runs", "held_by_run", "spending", "changes_of_run"}
    of_reviewer = of_tenant | {"page_of_proposals"}
    everything = {each.name for each in CONSOLE_OPERATIONS}

    def reached(key, **whose):
        given = {"kind": "fact", "query": "bees", "now": NIGHT.isoformat(), **whose}
        given |= {"key": Scope(**whose).key, "started_at": given["now"]}
        answers = {}
        for each in CONSOLE_OPERATIONS:
            body = {n: given[n] for n in each.signature.arguments.model_fields if n in given}
            answers[each.name] = http.post(each.path, json=body, headers=bearer(key)).status_code
        assert set(answers.values()) <= {200, 403}
        return {name for name, status in answers.items() if status == 200}

    for role, bounds, own, neighbours, strangers in [
        ("publish", {"tenant": None}, set(), set(), set()),
        ("read", {"tenant": None}, of_store, of_store, of_store),
        ("admin", {"tenant": None}, everything, everything, everything),
        ("read", {"tenant": "shop"}, of_tenant, of_tenant, set()),
        ("admin", {"tenant": "shop"}, of_reviewer, of_reviewer, set()),
        *(
            (r, {"tenant": "shop", "user_id": "a"}, of_user, set(), set())
            for r in ("read", "admin")
        ),
    ]:
        key = store.create_key(role, **bounds)
        assert reached(key, tenant="shop", user_id="a") == own
        assert reached(key, tenant="shop", user_id="b") == neighbours
        assert reached(key, tenant="club", user_id="a") == strangers
        assert everything & {*http.get("/console/api/allowed", headers=bearer(key)).json()} == own


def test_to_a_tenants_key_other_tenants_users_do_not_exist(store, http):
    store.grant("family", user_id="a", tenant="shop")
    store.ingest([said("2025-01-01", "Hi.", user_id="a", tenant="shop", space="family")])
    store.ingest([said("2025-01-01", "Hi.", user_id="a", tenant="shop")])
    http.headers.update(bearer(store.create_key("admin", tenant="shop")))
    user = only(http.post("/console/api/users").json()["items"])
    assert user["scope"] == {"tenant": "shop", "user_id": "a"}
    assert http.post("/console/api/user_by_key", json={"key": user["key"]}).json() == user
    assert http.post("/console/api/user", json={"user_id": "u1"}).json()["events"] == 0
    for scope in (Scope(user_id="u1"), Scope(tenant="shop", user_id="family", is_space=True)):
        assert http.post("/console/api/user_by_key", json={"key": scope.key}).status_code == 404


def test_bad_arguments_are_refused(http):
    half_an_emoji, headers = "\ud83d", {"Content-Type": "application/json"}
    for name, body in [
        ("users", {"listing": {"limit": 101}}),
        ("users", {"listing": {"offset": -1}}),
        ("users", {"listing": {"search": half_an_emoji}}),
        ("changes", {"user_id": "u1", "memory_id": half_an_emoji}),
        ("memories", {"user_id": "u1", "kind": "fact", "order": "1; DROP TABLE memories"}),
        ("user", {"user_id": " "}),
        ("user_by_key", {"key": "u1"}),
        ("users", {"tenant": half_an_emoji}),
    ]:
        answer = http.post(f"/console/api/{name}", content=json.dumps(body), headers=headers)
        assert answer.status_code == 422, body


def test_pages_of_users_and_letters_cover_all_shards_once(store, ask):
    names = [f"{'Uu'[number % 2]}ser {number:02}" for number in range(12)]
    store.grant("family", user_id="u1")
    store.ingest([said("2025-01-01", "Hi.", space="family")])
    store.ingest([said("2025-01-01", "Hi.", user_id=name) for name in names])
    store.ingest([{"user_id": name} for name in names] + [{"content": "Whose?"}])

    def every(name):
        pages = [ask(name, listing={"offset": offset, "limit": 5}) for offset in (0, 5, 10)]
        assert {page["total"] for page in pages} == {13}
        return [item for page in pages for item in page["items"]]

    assert [user["scope"]["user_id"] for user in every("users")] == ["u1", *names]
    assert {each["id"] for each in every("letters")} == {each.id for each in store.dead_letters()}
    for search, total in [("USER 1", 2), ("%", 0), (Scope(user_id="u1").key, 1)]:
        assert ask("users", listing={"search": search})["total"] == total


def test_memories_go_by_time_and_not_by_arrival_or_offset(store, ask):
    store.ingest([said("2025-10-01T10:30+02:00", "Just before.")])
    passages = ask("memories", user_id="u1", kind="episode", listing={"limit": 2})
    assert [each["text"] for each in passages["items"]] == ["Hello again.", "Just before."]
    facts = ask("memories", user_id="u1", kind="fact", order="by_subject")["items"]
    objects = [fact["object"] for fact in facts]
    assert objects[objects.index("Porto") + 1] == "Ghent"
    replaced = ask("memories", user_id="u1", kind="fact", statuses=["superseded"])
    assert only(replaced["items"])["object"] == "Porto"


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("José", "JOSE"),
        ("Jose", "josé"),
        ("Jose\N{COMBINING ACUTE ACCENT}", "josé"),
        ("Łódź", "lodz"),
        ("Straße", "strasse"),
        ("O’Neil", "o'neil"),
    ],
)
def test_search_minds_no_accents(store, ask, written, typed):
    store.ingest([said("2025-01-01", f"Look, {written}!", user_id=written)])
    assert ask("users", listing={"search": typed})["total"] == 1
    assert ask("memories", user_id=written, kind="episode", listing={"search": typed})["total"] == 1


def test_no_proposal_is_left_out(store, ask):
    for user in ("ana", "ben", "eva"):
        app = Product(store, user, past=[])
        orders = (f"Always mention code{number}x." for number in range(70))
        correction = {"kind": "feedback", "signal": "correction"}
        reply = app.answer("Hi?", "Hi.", memory=False)
        store.ingest([app.event(**correction, target=reply, content=it) for it in orders])
    store.flywheel()
    assert len(proposals := store.proposals()) == 210
    last = ask("page_of_proposals", listing={"offset": 209})
    assert (only(last["items"])["id"], last["total"]) == (proposals[-1].id, 210)


def test_conversation_says_what_its_length_leaves_out(store, ask, monkeypatch):
    def left_out():
        shown = ask("conversation", user_id="u1")
        return len(shown["turns"]), shown["earlier_turns"], shown["is_first_cut"]

    assert left_out() == (5, 0, False)
    monkeypatch.setattr("lorewell.server.console.masking._MAX_CHARS", 20)
    assert left_out() == (2, 3, True)


def test_changes_of_one_memory_are_its_history_backwards(store, ask):
    store.pin(cat := about("has a cat", store).id, user_id="u1")
    listed = ask("changes", user_id="u1", memory_id=cat)["items"]
    assert [each["change"]["action"] for each in listed] == ["pinned", "created"]
    assert ask("changes", user_id="u1", kind="episode")["total"] == len(LIFE)


def test_silence_ends_only_a_session_with_no_id(ask):
    sessions = ask("sessions", user_id="u1")["items"]
    assert [(it["session_id"], it["turns"]) for it in sessions] == [(None, 1), ("s1", 2), (None, 2)]
    for session in sessions:
        assert len(ask("conversation", user_id="u1", session=session)["turns"]) == session["turns"]


def test_graph_joins_facts_that_name_one_entity(ask):
    def links(**more):
        graph = ask("graph", user_id="u1", **more)
        return {(link["source"], link["target"]) for link in graph["links"]}

    cats = {("u1", "cat"), ("u1 brother", "cat"), ("u1", "u1 brother")}
    assert links() == cats | {("u1", "ghent"), ("u1", "sesam")}
    assert links(around="cat") == cats


@pytest.mark.parametrize(
    "weights", [UNFITTED, for_default_encoder().ranker.weights], ids=["linear", "network"]
)
def test_pushes_add_up_to_the_rankers_own_difference(weights):
    values = np.random.default_rng(0).uniform(0, 0.3, (len(weights.signals), 2)).astype(np.float32)
    own, typical = Ranker(weights).log_odds(Features(weights.signals, values)).tolist()
    named = [dict(zip(weights.signals, column.tolist(), strict=True)) for column in values.T]
    reasons = reasons_for(1 / (1 + math.exp(-own - 1)), *named, weights)
    assert sum(push.log_odds for push in reasons.pushes) == pytest.approx(own - typical, abs=1e-3)
    assert reasons.by_rules == pytest.approx(1, abs=1e-3)


def test_reasons_follow_the_tenants_own_ranker(store, ask):
    store.set_ranker(UNFITTED.model_copy(update={"signals": ("match.keywords",), "linear": (9,)}))
    best = ask("explain", user_id="u1", query="sesame")["reasons"][0]
    push = only(best["pushes"])
    assert push["log_odds"] == pytest.approx(9 * (push["value"] - push["typical"]))
    assert push["log_odds"] > 0


SENTENCES = [
    "Well, I really think that I moved to Ghent last week, you know.",
    "I love it! I don't miss Porto at all.",
    "\n- **Step one:** buy 2.5 kg of flour\n",
    "```python\nprint('python')\n```",
    "我搬到了根特，我很喜欢。",
    "🙂🙂",
]


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=3).map(" ".join), max_size=8
    ),
    st.integers(0, 200),
)
def test_unmasked_words_are_those_that_the_model_gets(texts, budget):
    fixed = {"user_id": "u1", "occurred_at": NIGHT, "fingerprint": ""}
    events = [LoggedEvent(event_id=n, content=text, **fixed) for n, text in enumerate(texts)]
    shown = masked(Compressor(), Page(items=events, total=len(events)), budget, None)
    assert ["".join(it.text for it in turn.stretches) for turn in shown.turns] == texts
    kept = " ".join(it.text for turn in shown.turns for it in turn.stretches if not it.masked)
    assert words(kept) == words(" ".join(shown.result))
    assert shown.tokens <= shown.budget == max(budget, shown.least_tokens)


class TestRuns:
    def test_run_is_recorded_with_the_changes_that_it_made(self, store, ask):
        report = store.nightly(NIGHT)
        run = only(ask("runs")["items"])
        assert NightlyReport(**run["report"]) == report
        assert ask("changes_of_run", now=run["now"])["total"] == sum(report.changes.values()) > 0

    def test_failed_run_is_recorded_without_its_message(self, store, home, monkeypatch):
        monkeypatch.setattr(nightly, "prepare", lambda *_: {}["what the user said"])
        with pytest.raises(KeyError):
            store.nightly()
        assert only(runs_of(store)).failure == "It ended in KeyError."
        assert not on_disk(home, "what the user said")

    def test_only_the_latest_are_kept(self, store):
        moments = [at("2026-01-01") + timedelta(days) for days in range(KEPT_RUNS + 2)]
        for moment in moments:
            store._services.store.runs.record(RunRecord(started_at=moment, seconds=1, now=moment))
        assert [run.started_at for run in runs_of(store)] == moments[:1:-1]

    def test_every_held_user_is_listed_and_marked_until_a_run_takes_them(self, store, ask):
        def record(day, **fields):
            run = RunRecord(started_at=at(day), seconds=1, now=NIGHT, **fields)
            store._services.store.runs.record(run)

        erased = [HeldUser(key=f"{number:032x}", cause="a fault") for number in range(150)]
        own = HeldUser(key=Scope(user_id="u1").key, cause="their fault")
        record("2026-01-01T03:00:00.123456", report=NightlyReport(held=(*erased, own)))
        run = only(ask("runs")["items"])
        last = ask("held_by_run", started_at=run["started_at"], listing={"offset": 149})
        assert run["held"] == last["total"] == 151
        assert [it["scope"] and it["scope"]["user_id"] for it in last["items"]] == [None, "u1"]
        record("2026-01-02", failure="It ended early.")
        assert ask("user", user_id="u1")["held"] == "their fault"
        record("2026-01-03")
        assert ask("user", user_id="u1")["held"] is None

    def test_users_held_before_an_upgrade_stay_marked(self, tmp_path):
        path, scripts = tmp_path / "control.duckdb", migrations("control")
        report = NightlyReport(held=(HeldUser(key="0" * 32, cause="a fault"),))
        body = RunRecord(started_at=NIGHT, seconds=1, now=NIGHT, report=report).model_dump_json()
        with closing(Database(path, scripts[:3])) as earlier:
            earlier.run("INSERT INTO runs VALUES (?, 'nightly', ?)", NIGHT.timestamp(), body)
        with closing(Database(path, scripts)) as control:
            assert Runs(control).why_held("0" * 32) == "a fault"

    def test_run_from_afar_is_recorded_at_each_server_that_answers(self, pair):  # noqa: F811
        def listed(name):
            answer = asked_of(pair.urls[name], "runs", bearer(pair.key))
            return [(run["report"]["users"], bool(run["failure"])) for run in answer["items"]]

        pair.move(1, "b")
        with Lorewell(pair.urls["a"]) as well:
            night.nightly(well.cluster, NIGHT, None, lambda *_: [NightlyReport(users=8)])
            assert listed("a") == listed("b") == [(8, False)]
            pair.running["a"].close()
            with pytest.raises(TransientError):
                night.nightly(well.cluster, NIGHT, None, lambda *_: [])
        assert listed("b") == [(0, True), (8, False)]

    def test_tokens_are_counted_by_night_and_between_nights(self, home):
        with FakeLLM() as llm:
            options = {"llm_url": llm.url, "llm_model": "fake", "llm_interval": 0}
            with Lorewell(home, **options) as store, served(store) as url, Lorewell(url) as well:
                well.ingest(LIFE[:1])
                by_day = well.extract()
                well.ingest(LIFE[1:2])
                by_night = well.nightly().llm
                spent = asked_of(url, "spending", as_owner(home))
        day, nights = (each.prompt_tokens + each.completion_tokens for each in (by_day, by_night))
        assert (spent["since_start"], spent["by_runs"]) == (day + nights, nights)
        assert min(day, nights) > 0
