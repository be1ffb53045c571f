"""Reading the log again with a better extractor."""

import pytest

from lorewell import Lorewell
from lorewell.core.extraction import LocalExtractor

from support.fake_llm import FakeLLM, fact, knowing
from support.talk import BagEncoder, about, at, said, state

TALK = [
    said("2026-03-01", "I keep bees."),
    said("2026-03-02", "I play the oboe."),
    said("2026-03-03", "I love figs."),
    said("2026-03-04", "I live in Porto."),
]


def open_well(home, **settings):
    return Lorewell(home, shards=1, encoder=BagEncoder(), **settings)


@pytest.fixture
def older_extractor(monkeypatch):
    """Misses the home, and gives all else another predicate."""
    extract = LocalExtractor.extract

    def worse(self, turns):
        return [
            [s.model_copy(update={"predicate": "old"}) for s in found if "Porto" not in s.text]
            for found in extract(self, turns)
        ]

    monkeypatch.setattr(LocalExtractor, "extract", worse)
    return monkeypatch


def test_range_is_read_again_and_edits_hold(home, older_extractor):
    with open_well(home) as well:
        well.ingest(TALK)
        well.delete(about("bees", well).id, user_id="u1", keep_passages=True)
        well.pin(about("oboe", well).id, user_id="u1")
        well.add("I own a canoe.", user_id="u1")
        older_extractor.undo()
        before = state(well)
        planned = well.backfill(until=at("2026-03-04"), dry_run=True)
        assert (planned.events, planned.claims_added, planned.claims_removed) == (3, 1, 1)
        assert state(well) == before
        assert well.backfill(until=at("2026-03-04")) == planned
        assert about("figs", well).predicate != "old"
        assert well.backfill(since=at("2026-03-04"), user_id="u1").claims_added == 1
        assert "Porto" in well.recall("Porto", user_id="u1", kinds=["fact"]).context
        assert about("oboe", well).pinned
        assert about("canoe", well)
        assert about("bees", well, history=True).status == "deleted"
        after = state(well)
        well.backfill()
        assert state(well) == after
        assert well.nightly(at("2026-03-05")).held == ()


def test_corrected_fact_does_not_come_back_under_another_predicate(home, older_extractor):
    with open_well(home) as well:
        well.ingest(TALK)
        well.correct(about("figs", well).id, "I love plums.", user_id="u1")
        older_extractor.undo()
        well.backfill()
        assert "figs" not in " ".join(fact.text for fact in well.facts(user_id="u1"))


def test_llm_cost_is_estimated_before_anything_is_sent(home):
    with open_well(home) as well:
        well.ingest([*TALK, said("2026-03-05", "Ich wohne in Köln.", user_id="u2")])
    knows = knowing(fact("Ich wohne in Köln", "lives_in", "Köln", "User wohnt in Köln."))
    with FakeLLM(knows) as llm, open_well(home, llm_url=llm.url, llm_model="m") as well:
        planned = well.backfill(dry_run=True)
        assert (planned.queued, well.status().llm_queue, llm.chats) == (5, 0, [])
        assert planned.prompt_tokens > 0
        for _ in range(2):
            well.backfill()
            assert well.extract().calls == planned.llm_calls
            assert about("Köln", well, "u2")


def test_night_does_not_ask_for_summaries_after_an_outage(home):
    with (
        FakeLLM([503]) as llm,
        open_well(home, llm_url=llm.url, llm_model="m", llm_retries=0) as well,
    ):
        well.ingest(TALK)
        well.nightly(at("2026-03-05"))
        assert well.summaries(user_id="u1")
        assert not any(request.lines for request in llm.chats)
