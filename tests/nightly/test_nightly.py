"""Deduplication, decay, summaries and the gates."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from lorewell import Lorewell
from lorewell.core.nightly.decay import strength
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.memories import Usage
from lorewell.schemas.memory.storage import ChangeSet, Records
from lorewell.tasks.nightly import run as nightly

from support.talk import BagEncoder, about, at, only, said, state, texts

pytestmark = pytest.mark.both_ways

HOTEL = [
    said("2026-01-05T09:00Z", "I'm allergic to penicillin."),
    said("2026-01-05T09:01Z", "I'm staying at a hotel until Friday."),
    said("2026-01-05T09:02Z", "I love figs."),
]
CHAT = [
    said("2026-03-02T09:00Z", "Hello there!"),
    said("2026-03-02T09:01Z", "I started a pottery class yesterday."),
    said("2026-03-02T09:02Z", "Pottery is a fine hobby. What did you make?", "assistant"),
    said("2026-03-02T09:03Z", "I'm allergic to sesame."),
    said("2026-03-09T09:00Z", "I teach a pottery class."),
    said("2026-03-16T09:00Z", "I love my pottery class."),
]


def test_same_meaning_in_other_words_is_merged_with_all_sources_and_can_be_undone(well):
    well.ingest(
        [
            said("2026-03-01T09:00Z", "I own a bike."),
            said("2026-03-02T09:00Z", "I own a bicycle."),
        ]
    )
    apart = well.facts(user_id="u1")
    assert well.nightly(at("2026-03-03")).changes["fact merged"] == 1
    assert len(only(well.facts(user_id="u1")).sources) == 2
    well.undo(well.history(apart[1].id, user_id="u1")[-1].id, user_id="u1")
    well.nightly(at("2026-03-04"))
    assert well.facts(user_id="u1") == apart


def test_near_misses_are_not_merged(well):
    things = ["tea", "green tea", "coffee", "the violin", "the viola", "fiction", "non-fiction"]
    well.ingest(said(f"2026-03-01T09:0{n}Z", f"I love {it}.") for n, it in enumerate(things))
    well.nightly(at("2026-03-03"))
    assert len(well.facts(user_id="u1")) == len(things)


def test_stay_ends_without_a_sweep_and_the_allergy_outlasts_idle_months(well):
    well.ingest(HOTEL)
    assert "hotel" in about("hotel", well, as_of=at("2026-01-09T20:00")).text
    assert "hotel" not in " ".join(texts(well.facts(user_id="u1", as_of=at("2026-01-10T00:01"))))
    well.nightly(at("2026-07-04"))
    assert about("hotel", well, history=True).status == "archived"
    assert "penicillin" in well.recall("any drug allergies?", user_id="u1").items[0].text


def test_one_run_and_daily_runs_end_alike(tmp_path):
    def after(days):
        with Lorewell(tmp_path / str(len(days)), shards=1) as well:
            well.ingest(HOTEL)
            for day in days:
                well.nightly(at("2026-01-06") + timedelta(days=day))
            found = well.recall("figs", user_id="u1", as_of=at("2026-07-04"))
            return state(well), found.items

    assert after([179]) == after(range(180))


def test_what_fades_is_archived_reversibly_and_pins_never_fade(well):
    well.ingest([*HOTEL, said("2026-01-05T09:03Z", "I love jazz.")])
    figs, jazz = about("figs", well), about("jazz", well)
    well.pin(jazz.id, user_id="u1")
    well.nightly(at("2026-02-01"))
    well.nightly(at("2060-01-01"))
    assert sorted(fact.object for fact in well.facts(user_id="u1")) == ["jazz", "penicillin"]
    archival = well.history(figs.id, user_id="u1")[-1]
    assert (archival.action, archival.cause) == ("archived", "faded")
    well.undo(archival.id, user_id="u1")
    well.nightly(at("2060-01-02"))
    assert about("figs", well) == figs


def test_use_and_emotion_slow_decay(well):
    well.ingest(HOTEL)
    figs, later = about("figs", well), at("2029-01-01")
    plain = strength(figs, None, later)
    used = Usage(memory_id=figs.id, uses=3, last_used=at("2026-06-01"))
    felt = figs.model_copy(update={"emotion_entropy": 1})
    assert plain < figs.importance
    assert plain < strength(figs, used, later)
    assert plain < strength(felt, None, later)


def test_only_users_that_changed_or_have_something_due_are_worked_on(well):
    well.ingest([*HOTEL, said("2026-01-05T09:00Z", "I live in Ghent.", user_id="u2")])
    assert well.nightly(at("2026-01-06")).users == 2
    assert well.nightly(at("2026-01-07")).users == 0
    assert well.nightly(at("2026-01-11")).changes["fact archived"] == 1
    well.ingest([said("2026-01-12T09:00Z", "I play chess.", user_id="u2")])
    assert well.nightly(at("2026-01-13")).users == 1


def test_sessions_months_themes_and_the_profile_are_summarised_from_their_sources(well):
    well.ingest(CHAT)
    well.nightly(at("2026-03-17"))
    by_level = {summary.level: summary for summary in well.summaries(user_id="u1")}
    assert by_level.keys() == {"session", "period", "reflection", "profile"}
    assert "2026-03-01" in by_level["session"].text
    assert "yesterday" not in " ".join(texts(by_level.values()))
    assert by_level["period"].parts == (by_level["session"].id,)
    assert "3 sessions" in by_level["reflection"].text
    assert by_level["profile"].text.startswith("Profile. User is allergic to sesame.")
    assert set(by_level["session"].sources) <= {event["event_id"] for event in CHAT[:4]}


def test_deleting_a_fact_takes_it_out_of_the_summaries(well):
    well.ingest(CHAT)
    well.nightly(at("2026-03-17"))
    well.delete(about("sesame", well).id, user_id="u1")
    assert "sesame" not in well.recall("sesame", user_id="u1", k=50).context
    well.nightly(at("2026-03-18"))
    summaries = " ".join(texts(well.summaries(user_id="u1")))
    assert "pottery" in summaries
    assert "sesame" not in summaries


@pytest.mark.embedded_only
class TestGates:
    @pytest.fixture(autouse=True)
    def _two_users(self, well):
        well.ingest([*CHAT, *({**event, "user_id": "u2"} for event in CHAT)])

    def tamper(self, well, change):
        """Writes to u1 what no step should, as a bug would."""
        user = well._services.store.user(Scope(user_id="u1"))
        episode = user.memories(kind="episode")[0]
        user.apply(replace(ChangeSet(user.user_state()), **change(user, episode)))

    def test_passing_run_leaves_data_docs_with_none_of_users_text(self, well):
        report = well.nightly(at("2026-03-17"))
        assert {gate.suite for gate in report.gates} == {"events", "memories", "store"}
        assert not any(gate.failures for gate in report.gates)
        pages = " ".join(p.read_text() for p in Path(report.data_docs).parent.rglob("*.html"))
        assert "Each memory has text" in pages
        assert "sesame" not in pages

    @pytest.mark.parametrize(
        ("fields", "check"),
        [
            ({"sources": ("no such event",)}, "Each memory cites events that are in the log"),
            ({"importance": 7}, "Importance, emotion and confidence lie from 0 to 1"),
            ({"first_seen": at("2027-01-01")}, "No memory ends before it begins"),
            ({"text": " "}, "Each memory has text"),
            ({"text": "my password is hunter2-x9!"}, "No memory holds a secret"),
            ({"text": "never encoded"}, "The index agrees with the table"),
        ],
    )
    def test_bad_memory_holds_back_its_user_alone(self, well, fields, check):
        self.tamper(
            well, lambda _, it: {"records": Records(memories=(it.model_copy(update=fields),))}
        )
        report = well.nightly(at("2026-03-17"))
        assert len(report.held) == 1
        assert check in [gate.check for gate in report.gates if gate.failures]
        assert (well.summaries(user_id="u1"), bool(well.summaries(user_id="u2"))) == ([], True)
        assert well.status().users_due == 1

    def test_event_logged_twice_fails_a_gate(self, well):
        self.tamper(well, lambda user, _: {"records": Records(events=tuple(user.events()[:1]))})
        assert "logged once" in only(well.nightly(at("2026-03-17")).held).cause

    def test_two_current_addresses_fail_a_gate(self, well, monkeypatch):
        monkeypatch.setattr("lorewell.core.memory.timeline.contradict", lambda *_: False)
        well.ingest([said("2026-03-01", "I live in Porto."), said("2026-03-02", "I live in Oslo.")])
        assert "One value is current" in only(well.nightly(at("2026-03-17")).held).cause

    def test_event_from_the_future_only_warns(self, well):
        well.ingest([said("2999-01-01T00:00Z", "hello")])
        report = well.nightly(at("2026-03-17"))
        assert not only(gate for gate in report.gates if gate.failures).blocking
        assert report.held == ()

    def test_step_that_raises_holds_back_that_user_and_quotes_nobody(
        self, well, monkeypatch, caplog
    ):
        def faulty(_, night):
            if night.draft.user_state.scope.user_id == "u1":
                raise ValueError(night.draft.facts[0].text)

        monkeypatch.setattr(nightly, "STEPS", (faulty, *nightly.STEPS))
        assert only(well.nightly(at("2026-03-17")).held).cause == "a step raised ValueError"
        assert well.summaries(user_id="u2")
        assert "ValueError" in caplog.text
        assert "pottery" not in caplog.text

    def test_delete_during_the_run_stays_deleted(self, well, monkeypatch):
        sesame = about("sesame", well)
        waiting = [sesame]

        def delete(*_):
            while waiting:
                well.delete(waiting.pop().id, user_id="u1")

        monkeypatch.setattr(nightly, "STEPS", (*nightly.STEPS, delete))
        assert well.nightly(at("2026-03-17")).held == ()
        assert well.summaries(user_id="u1")
        assert "sesame" not in well.recall("sesame", user_id="u1", k=50).context


def test_mass_archival_is_held_until_forced(home):
    with Lorewell(home, encoder=BagEncoder()) as well:
        for number in range(25):
            well.add(f"Note {number}", user_id="u1")
        well.nightly()
        assert "mass change" in only(well.nightly(at("2200-01-01")).held).cause
        assert len(well.facts(user_id="u1")) == 25
        assert well.nightly(at("2200-01-01"), force=True).changes["fact archived"] == 25
