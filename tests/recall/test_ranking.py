"""What recall finds among other talk, and how it decides to look."""

import json
from datetime import timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from lorewell import EncoderError, Lorewell
from lorewell.cli import app
from lorewell.infra.embeddings.vector_index import VectorIndex, differing_bits
from lorewell.recall.index.keywords import KeywordIndex
from lorewell.recall.index.search_entries import code, postings
from lorewell.recall.index.traits import traits_of
from lorewell.recall.ranking.models import UNFITTED, for_default_encoder
from lorewell.recall.rendering.matches import Match, with_weak_flagged
from lorewell.recall.retrieval.intent import seeks_advice
from lorewell.schemas.ranker import Weights

from support.fake_llm import FakeLLM
from support.talk import BagEncoder, at, only, said, texts

TOPICS = [
    "an office chair",
    "a sister city scheme",
    "a seafood market's hours",
    "a rail timetable",
    "an employer's handbook",
    "a live concert stream",
    "a takeaway order form",
    "a garden shed",
]
CHATTER = [
    said(f"2025-05-{day + 1:02}T10:0{turn}Z", text.format(topic), role)
    for day, topic in enumerate(TOPICS)
    for turn, (role, text) in enumerate(
        [
            ("user", "Can you help me write a note about {}?"),
            ("assistant", "Of course. Here is a short note about {}."),
            ("user", "Make the part on {} a bit shorter please."),
        ]
    )
]
STORY = [
    said("2025-01-05T09:00Z", "My sister Marta is visiting."),
    said("2025-02-05T09:00Z", "Marta works at Fernway."),
    said("2025-03-05T09:00Z", "Fernway is based in Leeds."),
    said("2025-03-09T09:00Z", "I'm allergic to crustaceans."),
    said("2025-03-10T09:00Z", "I live in Porto and I work at Brill."),
    said("2025-04-02T09:00Z", "What was the highlight of your weekend?", "assistant"),
    said("2025-04-02T09:01Z", "Definitely the kite festival."),
    said("2025-06-20T09:00Z", "We finally repainted the hallway yesterday."),
    said("2025-09-01T09:00Z", "I moved to Ghent."),
    said("2025-09-02T09:00Z", "Always give me prices in euros."),
]
MOVE = "I moved to Ghent."


def monthly(lines):
    return [said(f"2025-{month:02}-01", line) for month, line in enumerate(lines, start=1)]


@pytest.fixture(scope="module")
def storied(tmp_path_factory):
    with Lorewell(tmp_path_factory.mktemp("store"), shards=1) as well:
        well.ingest(CHATTER + STORY)
        well.nightly(at("2025-09-03"))
        yield well


def recalled(well, query, k=3, **options):
    return well.recall(query, user_id="u1", k=k, **options)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("Where does my sister's employer have its office?", "Leeds"),
        ("Can I order the shrimp?", "crustaceans"),
        ("Is lobster bisque a good idea?", "crustaceans"),
        ("What was the highlight of my weekend?", "kite"),
        ("What did I do on 19 June 2025?", "hallway"),
    ],
)
def test_answer_that_shares_no_word_with_the_query_is_found(storied, query, words):
    assert not only(i for i in recalled(storied, query, k=5).items if words in i.text).weak


def test_explain_gives_the_signals_and_the_path(storied):
    query = "Where does my sister's employer have its office?"
    plain, explained = recalled(storied, query, 5), recalled(storied, query, 5, explain=True)
    assert [(i.id, i.explanation) for i in plain.items] == [(i.id, None) for i in explained.items]
    why = only(item for item in explained.items if "Leeds" in item.text).explanation
    assert {"graph", "sister > marta > fernway"} <= set(why.found_by)
    assert why.signals["graph.linked"] > 0


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("where do I live?", "Ghent"),
        ("Where did I say I live?", "Ghent"),
        ("do I live in Porto?", "Ghent"),
        ("where do I work?", "Brill"),
        ("Where did I live before?", "Porto"),
        ("where did I use to live", "Porto"),
    ],
)
def test_current_fact_comes_first_unless_the_past_is_asked_about(storied, query, first):
    best = recalled(storied, query).items[0]
    assert first in best.text
    assert best.status == ("superseded" if first == "Porto" else "active")


def test_outdated_fact_does_not_sink_the_rest_of_its_passage(well):
    well.ingest(
        [
            said("2025-01-10", "I live in Porto. The spare key is under the blue flowerpot."),
            said("2025-09-01", "I moved to Ghent."),
        ]
    )
    best = recalled(well, "where is the spare key?").items[0]
    assert ("flowerpot" in best.text, best.weak) == (True, False)


@pytest.mark.parametrize(
    ("lines", "query", "first"),
    [
        (
            ["I live in Porto. The wifi network is Heron.", MOVE],
            "What is the wifi network?",
            "Heron",
        ),
        (
            ["I live in Porto. It's a great city, though rents rise.", MOVE],
            "Which city do I live in?",
            "Ghent",
        ),
        (["I live in Porto.", MOVE], "Which city should I use for my order?", "Ghent"),
        (["I live in Porto.", MOVE], "Find a restaurant near where I live for Friday", "Ghent"),
        (["I live in Porto.", MOVE], "Where do I live? I was wondering", "Ghent"),
        (["I live in Porto.", MOVE], "What's my address?", "Ghent"),
        (
            ["I live in Porto.", MOVE, "I live in Tartu now."],
            "Where did I live in January 2025?",
            "Porto",
        ),
        (
            ["I live in Porto.", MOVE, "I live in Tartu now."],
            "Where did I live in February 2025?",
            "Ghent",
        ),
        (["我对花生过敏。", "我养了一只猫。", "今天下雨了。"], "猫", "猫"),
        (["我对花生过敏。", "我喜欢喝茶。", "今天下雨了。"], "我对什么过敏？", "花生"),
        (["Ben lent me a ladder.", "I love figs."], "What do you know about Ben?", "Ben"),
    ],
)
def test_best_match_is_the_answer_and_is_not_weak(well, lines, query, first):
    well.ingest(monthly(lines))
    best = recalled(well, query).items[0]
    assert (first in best.text, best.weak) == (True, False)


@pytest.mark.parametrize(
    ("opening", "query"),
    [
        ("My sister works at IBM.", "Where does my sister's employer have its office?"),
        ("I work at IBM.", "Where does my employer have its office?"),
    ],
)
def test_chain_runs_through_an_acronym(well, opening, query):
    well.ingest([*CHATTER, *monthly([opening, "IBM is based in Armonk."])])
    assert "Armonk" in recalled(well, query, k=5).context


def test_request_for_advice_keeps_a_taste_that_is_no_sure_match():
    matches = [Match(None, 0.1, "active"), Match(None, 0.01, "active")]
    for query, flags in [("Suggest a hotel", [False, True]), ("Which hotel?", [True, True])]:
        flagged = with_weak_flagged(matches, seeks_advice=seeks_advice(query))
        assert [match.weak for match in flagged] == flags


def test_live_facts_of_a_partly_outdated_turn_are_all_shown(well):
    well.ingest(monthly(["I work at Brill as a nurse. I love olives.", "I hate olives now."]))
    context = recalled(well, "What is my job?").context
    assert "nurse" in context
    assert "Brill" in context


def test_own_expired_memories_hide_nothing(well):
    live = ["I drink espresso every morning.", "I own a moka pot.", "I like cappuccino."]
    crowd = [f"I'm working at coffee stand {n} until tomorrow." for n in range(100)]
    well.ingest(
        said(at("2025-01-01") + timedelta(days=2 * n), t) for n, t in enumerate(crowd + live)
    )
    assert [item.status for item in recalled(well, "coffee").items] == ["active"] * 3


def test_passage_that_does_not_fit_gives_way_to_its_fact(well):
    story = "We were abroad, the hotel had a long buffet, and the ambulance took an hour to come. "
    well.ingest(monthly([f"I am allergic to peanuts. {story * 2}", "I play chess."]))
    best = recalled(well, "What am I allergic to?", budget=50).items[0]
    assert best.text == "User is allergic to peanuts."


def test_same_words_on_other_days_are_other_occasions(well):
    well.ingest(monthly(["Gym done, finally."] * 3))
    assert len(recalled(well, "When did I go to the gym?").items) == 3
    assert len(recalled(well, "gym").items) == 1


def test_as_of_shows_no_later_wording(well):
    well.ingest(monthly(["I have a dog.", "I have a dog called Rex."]))
    assert "Rex" not in recalled(well, "my dog", as_of=at("2025-01-20")).context


def test_fact_does_not_follow_its_own_passage(well):
    news = "Sorry for the silence, these weeks were chaos and boxes, but I've moved to Ghent."
    well.ingest(monthly(["I live in Porto.", news]))
    assert recalled(well, "Where do I live?", k=10**9).context.count("Ghent") == 1


def test_no_event_takes_two_places(storied):
    sources = [item.sources for item in recalled(storied, "my job and my allergy", k=10).items]
    assert len(set(sources)) == 10


@pytest.mark.parametrize("query", ["what is my blood type", "Which car do I drive?"])
def test_question_with_no_answer_gets_only_weak_matches(storied, query):
    assert all(item.weak for item in recalled(storied, query).items)


@pytest.mark.parametrize(
    "query", ["thanks", "ok, thank you!", "no problem", "12 x 12", "What is 12 * 12?", "👍"]
)
def test_gate_keeps_memory_out_of_turns_that_need_none(storied, query):
    found = recalled(storied, query, gate=True)
    assert (found.items, found.intent) == ((), "none")
    assert recalled(storied, query).items


@pytest.mark.parametrize("query", ["thanks, and my sister?", "Marta", "2025-06-19", "我住在哪里"])
def test_gate_lets_through_whatever_might_need_memory(storied, query):
    assert recalled(storied, query, gate=True).items


@pytest.mark.parametrize(
    ("query", "intent", "first"),
    [
        ("What do you know about me?", "profile", "crustaceans"),
        ("What are my standing instructions?", "procedures", "euros"),
        ("What happened in June 2025?", "time_range", "hallway"),
        ("Which festival did I go to?", "episodes", "kite"),
        ("Who is my sister?", "facts", "Marta"),
    ],
)
def test_intent_sends_a_query_to_its_part_of_memory(storied, query, intent, first):
    found = recalled(storied, query)
    assert (found.intent, first in found.items[0].text) == (intent, True)


def test_summaries_are_recalled_when_asked_for(storied):
    assert "summary" in [i.kind for i in recalled(storied, "Summarise the garden shed talk").items]
    assert "shed" in recalled(storied, "garden shed", kinds=["summary"]).items[0].text


def test_follow_up_borrows_its_topic_and_a_new_question_does_not(storied):
    recent = ["Did we ever repaint the hallway?", "Yes, you did."]
    assert "hallway" in recalled(storied, "and when was that?", recent=recent).items[0].text
    for query in ("Who is my sister?", "and my sister?", "What about my sister?"):
        assert "Marta" in recalled(storied, query, recent=recent).items[0].text


def test_shipped_weights_know_exactly_todays_signals_and_the_default_encoder(storied):
    signals = recalled(storied, "shed", explain=True).items[0].explanation.signals
    weights = for_default_encoder().ranker.weights
    assert weights.signals == tuple(signals)
    assert set(UNFITTED.signals) <= set(signals)
    assert weights.encoder == storied._services.encoders.configured().stamp.identity


@pytest.mark.parametrize("options", [{"ranker": "unfitted"}, {"encoder": BagEncoder()}])
def test_unfitted_ranker_and_another_encoder_are_sound(home, options):
    with Lorewell(home, **options) as well:
        well.ingest(CHATTER + STORY)
        best = recalled(well, "am I allergic to anything?").items[0]
        assert ("crustaceans" in best.text, best.weak) == (True, False)
        assert recalled(well, "blood type").items[0].weak


def test_tenants_own_weights_outlast_a_restart_and_reach_no_other_tenant(home):
    def first(well, tenant):
        return recalled(well, "Do I keep honey bees?", tenant=tenant).items[0].text

    with Lorewell(home) as well:
        for tenant in "ab":
            well.ingest(
                said(f"2026-03-0{n}", t, tenant=tenant) for n, t in [(1, "bees"), (2, "tax")]
            )
        well.set_ranker(Weights(signals=["match.meaning"], linear=[-5], bias=0), tenant="a")
    with Lorewell(home) as well:
        assert (first(well, "a"), first(well, "b")) == ("tax", "bees")
        well.set_ranker(None, tenant="a")
        assert first(well, "a") == "bees"


class TestDeep:
    def ask(self, home, reply):
        with (
            FakeLLM([reply]) as server,
            Lorewell(home, llm_url=server.url, llm_model="fake", llm_retries=0) as well,
        ):
            well.ingest(CHATTER + STORY)
            plain = recalled(well, "zxq?", explain=True)
            assert server.chats == []
            return plain, recalled(well, "zxq?", deep=True, explain=True)

    def test_llms_wordings_bring_further_matches(self, home):
        reply = {"rewritten": "Who is my sister?", "parts": ["any allergies?", 7], "answer": ""}
        _, deep = self.ask(home, reply)
        paths = {item.explanation.found_by[-1]: item.text for item in deep.items[::-1]}
        assert "Marta" in paths["rewritten query"]
        assert "crustaceans" in paths["part of the query"]

    @pytest.mark.parametrize("reply", [503, "no JSON here"])
    def test_failing_llm_is_reported_and_costs_no_match(self, home, reply):
        plain, deep = self.ask(home, reply)
        assert (texts(deep.items), len(deep.problems)) == (texts(plain.items), 1)

    def test_reranker_reorders_and_keeps_the_scores_scale(self, home, tmp_path, monkeypatch):
        with Lorewell(home, reranker=tmp_path) as well:
            well.ingest(STORY)
            with pytest.raises(EncoderError, match="LOREWELL_RERANKER"):
                recalled(well, "Marta", deep=True)
            monkeypatch.setattr(
                "lorewell.infra.embeddings.cross_encoder.CrossEncoder.log_odds",
                lambda _, query, passages: [99 * ("kite" in each) for each in passages],
            )
            plain, deep = recalled(well, "Marta"), recalled(well, "Marta", deep=True)
            assert "kite" in deep.items[0].text
            assert deep.items[0].score == plain.items[0].score


def test_faiss_and_packed_bits_agree_with_numpy():
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(301, 24)).astype("<f2")
    query, among = chance.normal(size=24).astype(np.float32), chance.random(301) < 0.3
    index = VectorIndex(24)
    index.append(vectors.tobytes())
    products = np.where(among, vectors.astype(np.float32) @ query, 0)
    assert index.nearest(query, 5, among).tolist() == np.argsort(-products)[:5].tolist()
    assert index.products(query, among) == pytest.approx(products, abs=1e-4)
    for width in (64, 384, 768):
        ours, theirs = chance.random((3, width)) < 0.5, chance.random((50, width)) < 0.5
        distances = differing_bits(np.packbits(ours, axis=1), np.packbits(theirs, axis=1))
        assert (distances == (ours[:, None] != theirs).sum(axis=2)).all()


def test_keyword_scores_agree_with_the_formula():
    documents = [["bee", "hive", "bee"], ["tax"], ["hive", "tax", "form", "due"], ["bee"]]
    index = KeywordIndex()
    index.append([postings(each) for each in documents])
    hits = index.find([code("bee")], np.array([True, True, True, False]))
    rarity = np.log(1 + (3 - 1 + 0.5) / (1 + 0.5))
    expected = rarity * 2 * 2.2 / (2 + 1.2 * (0.4 + 0.6 * 2 / (7 / 3)))
    scores = hits.scores([code("bee")], hits.rarity_of([code("bee")]))
    assert scores == pytest.approx([expected, 0, 0, 0])


def test_stored_keys_keep_their_layout():
    """If this fails, stores hold keys of the old kind: write a migration."""
    assert postings(["bee", "bee"]).hex() == "69cc409102"
    assert traits_of('I never liked "Dune", because it is 900 pages. And you?') == 0x8613F


class TestEval:
    @pytest.fixture
    def folder(self, tmp_path):
        (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, CHATTER + STORY)))
        questions = [
            ("any allergies?", [STORY[3]["event_id"]], "health"),
            ("Who is my sister?", [STORY[0]["event_id"], "typo"], "people"),
            ("what is my blood type", [], "health"),
        ]
        lines = [
            json.dumps(
                {"user_id": "u1", "question": q, "evidence": e, "category": c, "answer": "x"}
            )
            for q, e, c in questions
        ]
        (tmp_path / "questions.jsonl").write_text("\r\n\r\n".join(lines), encoding="utf-8-sig")
        return tmp_path

    def run(self, *arguments):
        return CliRunner().invoke(app, ["eval", *map(str, arguments)])

    def test_figures_stand_beside_the_baselines_by_category(self, folder):
        report = json.loads(self.run(folder, "--json").stdout)
        figures = {(row["method"], row["category"]): row for row in report["figures"]}
        assert {method for method, _ in figures} == {"lorewell", "bm25", "vector", "fused"}
        assert [figures["lorewell", c]["recall"] for c in ("health", "people", "all")] == [
            1,
            0.5,
            0.75,
        ]
        assert figures["lorewell", "health"]["mrr"] == 1
        assert [report[name] for name in ("unanswerable", "flagged", "unknown_evidence")] == [
            1,
            1,
            1,
        ]

    def test_llm_answers_and_judges(self, folder, monkeypatch):
        def reply(request):
            if '"given"' in request.prompt:
                return {"agrees": "allergies" in request.prompt}
            return {"answer": "y", "facts": [], "summary": ""}

        with FakeLLM(reply) as server:
            monkeypatch.setenv("LOREWELL_LLM_URL", server.url)
            monkeypatch.setenv("LOREWELL_LLM_MODEL", "fake")
            assert "LLM-judged: 1 of 3 right" in self.run(folder, "--answer").stdout

    def test_broken_question_is_named_before_any_work(self, folder):
        (folder / "questions.jsonl").write_text('\n{"user_id": "u1", "question": "?"}')
        assert "line 2: evidence" in str(self.run(folder).exception)
