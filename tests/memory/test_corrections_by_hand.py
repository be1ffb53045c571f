"""An edit by hand does what its editor meant. Ana moved from Porto to Ghent on 2026-02-23."""

from datetime import date

import pytest

from lorewell import InvalidInputError
from lorewell.infra.store.listings import Listings
from lorewell.schemas.api.console import Listing
from lorewell.schemas.events.event import Scope

from support.paths import ROOT
from support.talk import about, at, only, said, texts

pytestmark = pytest.mark.both_ways

ANA = {"user_id": "ana"}
SPRING = at("2026-04-01")


@pytest.fixture
def ghent(well):
    well.ingest_file(ROOT / "examples" / "history.jsonl")
    return about("Ghent", well, "ana")


def homes(well, user_id="ana", **options):
    facts = well.facts(user_id=user_id, **options)
    return sorted(fact.object for fact in facts if fact.predicate == "lives_in")


def says(well, content, when=None):
    well.ingest([{**ANA, "speaker": "Ana", "content": content, "occurred_at": when}])


def told(well, question="Where do I live?"):
    return "\n".join(it["content"] for it in well.prompt(question, **ANA).messages)


def undo_last(well, memory_id, **options):
    return well.undo(well.history(memory_id, **ANA)[-1].id, **ANA, **options)


@pytest.mark.parametrize(
    "text", ["I live in Lisbon", "User lives in Lisbon.", "Maria lives in Lisbon."]
)
def test_added_fact_is_about_the_users_speaker(well, text):
    well.ingest([said("2026-01-01", "I live in Porto.", user_id="cust-42", speaker="Maria")])
    assert well.add(text, user_id="cust-42").subject == "Maria"
    assert homes(well, "cust-42") == ["Lisbon"]


def test_edit_among_several_speakers_changes_only_the_one_meant(well):
    for name, town in [("Maria", "Porto"), ("Rui", "Braga")]:
        well.ingest([said("2026-01-01", f"I live in {town}.", speaker=name)])
    well.add("Rui lives in Faro.", user_id="u1")
    assert well.correct(about("Porto", well).id, "I live in Oslo.", user_id="u1").subject == "Maria"
    assert homes(well, "u1") == ["Faro", "Oslo"]


@pytest.mark.parametrize(
    "edit",
    [
        {"text": "Ana never lived in Ghent."},
        {"text": "I have never lived in Ghent"},
        {"text": "She didn't ever live there."},
        {"text": "That was never true."},
        {"never_true": True},
    ],
)
def test_fact_that_was_never_true_is_retracted_for_all_times(well, ghent, edit):
    assert well.correct(ghent.id, **edit, **ANA).status == "deleted"
    assert homes(well) == homes(well, as_of=SPRING) == ["Porto"]
    assert "Ghent" not in told(well) + well.recall("Ghent", as_of=SPRING, **ANA).context
    undo_last(well, ghent.id)
    assert about("Ghent", well, "ana") == ghent


@pytest.mark.parametrize(
    "edit",
    [
        {"text": "Ana never lived in Ghent, she lives in Lisbon."},
        {"text": "Lisbon", "never_true": True},
        {"object": "Lisbon", "never_true": True},
    ],
)
def test_right_value_takes_over_the_time_of_one_that_was_never_true(well, ghent, edit):
    before = well.facts(history=True, **ANA)
    lisbon = well.correct(ghent.id, **edit, **ANA)
    assert (homes(well, as_of=SPRING), lisbon.valid_from) == (["Lisbon"], ghent.valid_from)
    assert homes(well, as_of=at("2026-01-01")) == ["Porto"]
    undo_last(well, lisbon.id)
    assert {it.id: it for it in well.facts(history=True, **ANA) if it.status != "deleted"} == {
        it.id: it for it in before
    }


@pytest.mark.parametrize(
    "text", ["Ana no longer lives in Ghent.", "I used to live in Ghent.", "Not Ghent any more"]
)
def test_fact_that_has_ended_stays_true_of_its_time(well, ghent, text):
    well.correct(ghent.id, text, **ANA)
    assert (homes(well), homes(well, as_of=SPRING)) == ([], ["Ghent"])


@pytest.mark.parametrize(
    ("word", "value", "sentence"),
    [
        ("Ghent", "Lisbon", "Ana lives in Lisbon."),
        ("Ghent", "Actually, it's Rio de Janeiro.", "Ana lives in Rio de Janeiro."),
        ("Ghent", "in Lisbon", "Ana lives in Lisbon."),
        ("nurse", "engineer", "Ana works as an engineer."),
        ("sesame", "tree nuts", "Ana is allergic to tree nuts."),
        ("euros", "Always use dollars", "Always use dollars"),
        ("Ghent", "Vivo en Lisboa", "Vivo en Lisboa"),
    ],
)
def test_bare_value_is_told_as_a_sentence(well, ghent, word, value, sentence):
    old = about(word, well, "ana")
    new = well.correct(old.id, value, **ANA)
    assert (new.text, new.predicate) == (sentence, old.predicate)
    assert sentence in told(well)


@pytest.mark.parametrize(
    "text",
    [
        "I live in Lisbon and I'm allergic to peanuts.",
        "Ana lives in Lisbon and is allergic to peanuts.",
        "She is allergic to peanuts. She lives in Lisbon.",
    ],
)
def test_each_fact_of_a_correction_has_a_life_of_its_own(well, ghent, text):
    assert well.correct(ghent.id, text, **ANA).object == "Lisbon"
    says(well, "I live in Madrid.")
    assert homes(well) == ["Madrid"]
    assert "Ana is allergic to peanuts." in texts(well.profile(**ANA))
    assert "peanuts" in told(well, "What can I eat?")


def test_words_that_cannot_be_read_outlive_the_fact_beside_them(well, ghent):
    well.add("I live in Lisbon. Spare key under the blue pot.", **ANA)
    says(well, "I live in Madrid.")
    assert about("blue pot", well, "ana").text == "Spare key under the blue pot."


def test_correction_takes_over_the_pin_the_sessions_and_the_agents(well):
    for n in (1, 2):
        tags = {"session_id": f"s{n}", "agent_id": f"a{n}"}
        well.ingest([said(f"2026-01-0{n}", "I live in Ghent.", **ANA, **tags)])
    well.pin(about("Ghent", well, "ana").id, **ANA)
    ghent = about("Ghent", well, "ana")
    lisbon = well.correct(ghent.id, "I live in Lisbon.", **ANA)
    assert (lisbon.pinned, well.get(ghent.id, **ANA).pinned) == (True, False)
    assert (lisbon.session_ids, lisbon.agent_ids) == (("s1", "s2"), ("a1", "a2"))
    assert "Lisbon" in well.recall("Where do I live?", session_id="s1", **ANA).context
    undo_last(well, ghent.id)
    assert well.facts(**ANA) == [ghent]


def test_correction_of_an_outdated_fact_is_refused_with_the_newest(well, ghent):
    says(well, "I live in Oslo.", "2026-05-01")
    says(well, "I live in Madrid.", "2026-06-01")
    with pytest.raises(InvalidInputError, match=about("Madrid", well, "ana").id):
        well.correct(ghent.id, "I live in Lisbon.", **ANA)
    assert homes(well) == ["Madrid"]
    well.correct(ghent.id, never_true=True, **ANA)
    assert (homes(well), homes(well, as_of=SPRING)) == (["Madrid"], ["Porto"])
    with pytest.raises(InvalidInputError, match="deleted"):
        well.correct(ghent.id, "I live in Lisbon.", **ANA)


@pytest.mark.parametrize("by_hand", [True, False])
def test_undoing_the_end_of_a_dispute_brings_the_dispute_back(well, by_hand):
    for town in ("York", "Bath"):
        says(well, f"I live in {town}.", "2026-01-01")
    york, bath = (about(town, well, "ana") for town in ("York", "Bath"))
    if by_hand:
        well.settle(bath.id, **ANA)
    else:
        says(well, "I live in Bath.", "2026-02-01")
    undo_last(well, york.id)
    assert [well.get(it.id, **ANA) for it in (york, bath)] == [york, bath]


@pytest.mark.parametrize("whose", ["new fact", "old fact", "passage"])
def test_turn_that_is_undone_is_not_told(well, ghent, whose):
    says(well, "Actually, I live in Lisbon.")
    lisbon = about("Lisbon", well, "ana")
    ids = {"new fact": lisbon.id, "old fact": ghent.id, "passage": only(lisbon.episode_ids)}
    changes = undo_last(well, ids[whose])
    assert homes(well) == ["Ghent"]
    assert "Lisbon" not in told(well)
    well.undo(changes[0].id, **ANA)
    assert "Actually, I live in Lisbon." in told(well)


def test_undo_of_a_misreading_can_keep_the_words(well, ghent):
    says(well, "Actually, I live in Lisbon.")
    undo_last(well, ghent.id, keep_passages=True)
    assert homes(well) == ["Ghent"]
    assert "Lisbon" in told(well)


@pytest.mark.embedded_only
def test_edit_is_not_the_user_speaking(well, ghent):
    for town in ("York", "Bath"):
        says(well, f"My brother lives in {town}.", "2026-01-01")
    listings, ana = Listings(well._services.store), Scope(**ANA)

    def heard():
        sessions = listings.sessions(ana, 1800, Listing())
        return listings.user(ana).last_event, sessions, listings.last_turns(ana, None, 100)

    before = heard()
    well.add("I like figs.", **ANA)
    well.correct(ghent.id, "Lisbon", **ANA)
    well.settle(about("Bath", well, "ana").id, **ANA)
    assert heard() == before


@pytest.mark.parametrize("edit", ["correct", "add"])
def test_summary_of_a_replaced_fact_is_withdrawn_at_once(well, ghent, edit):
    def profiles():
        return [it.text for it in well.summaries(**ANA) if it.level == "profile"]

    well.nightly()
    assert "Ghent" in only(profiles())
    getattr(well, edit)(*[ghent.id] * (edit == "correct"), "I live in Lisbon.", **ANA)
    assert profiles() == []
    assert well.nightly().held == ()
    assert "Lisbon" in only(profiles())


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"object": "Lisbon"}, "Ana lives in Lisbon."),
        ({"subject": "Ana's brother"}, "Ana's brother lives in Ghent."),
        ({"predicate": "studies in"}, "Ana studies in Ghent."),
        ({"predicate": "favourite_city"}, "Ana's favourite city is Ghent."),
        ({"predicate": "not_lives_in"}, "Ana does not live in Ghent."),
        ({"object": "Lisbon", "text": "Home is Lisbon."}, "Home is Lisbon."),
    ],
)
def test_part_of_a_fact_is_changed_directly(well, ghent, fields, sentence):
    new = well.correct(ghent.id, **fields, **ANA)
    wanted = ghent.model_dump() | {"text": sentence} | fields
    wanted["predicate"] = wanted["predicate"].replace(" ", "_")
    for name in ("subject", "predicate", "object", "text"):
        assert getattr(new, name) == wanted[name]
    assert well.get(ghent.id, **ANA).superseded_by == new.id
    assert homes(well, as_of=SPRING) == ["Ghent"]


def test_new_predicate_competes_as_if_it_had_been_said(well, ghent):
    well.correct(well.add("I like Lisbon.", **ANA).id, predicate="lives_in", **ANA)
    assert homes(well) == ["Lisbon"]


def test_change_is_dated_by_the_editor(well, ghent):
    says(well, "I live in Ghent.", "2026-08-01")
    well.correct(ghent.id, object="Lisbon", valid_from=at("2026-06-01"), **ANA)
    assert [homes(well, as_of=at(f"2026-{day}")) for day in ("05-31", "06-01")] == [
        ["Ghent"],
        ["Lisbon"],
    ]


@pytest.mark.parametrize("day", ["2025-11-01", "2026-05-01"])
def test_new_start_moves_the_end_of_the_fact_before(well, ghent, day):
    moved = well.correct(ghent.id, valid_from=at(day), **ANA)
    assert (moved.id, moved.valid_from, moved.text) == (ghent.id, at(day), "Ana lives in Ghent.")
    assert about("Porto", well, "ana", history=True).valid_to == at(day)
    assert well.nightly().held == ()
    assert well.get(ghent.id, **ANA) == moved


def test_end_is_set_moved_and_lifted(well, ghent):
    for end, now_living in [("2026-05-01", []), ("2026-06-01", []), ("2900-01-01", ["Ghent"])]:
        fact = well.correct(ghent.id, valid_to=at(end), **ANA)
        assert (fact.id, fact.valid_to, homes(well)) == (ghent.id, at(end), now_living)
    fact = well.correct(ghent.id, valid_to="open", **ANA)
    assert (fact.valid_from, fact.valid_to) == (ghent.valid_from, None)


def test_day_of_an_event_is_changed_in_its_text_too(well, ghent):
    cat = about("adopted", well, "ana")
    new = well.correct(cat.id, happens_on=date(2025, 6, 10), never_true=True, **ANA)
    assert (new.happens_on, new.text) == (date(2025, 6, 10), "Ana adopted a cat on 2025-06-10.")
    assert about("adopted", well, "ana") == new


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"object": " "},
        {"predicate": "?"},
        {"subject": "x" * 2001},
        {"valid_from": at("2900-01-01")},
        {"valid_from": at("2020-01-01")},
        {"valid_to": at("2026-01-01")},
        {"valid_to": at("2026-06-01").replace(tzinfo=None)},
        {"object": "Lisbon", "valid_from": at("2026-01-01")},
        {"object": "Lisbon", "valid_to": at("2026-06-01")},
    ],
)
def test_edit_that_cannot_hold_is_refused_and_changes_nothing(well, ghent, edit):
    before = well.facts(history=True, **ANA)
    with pytest.raises(InvalidInputError):
        well.correct(ghent.id, **edit, **ANA)
    assert well.facts(history=True, **ANA) == before


def test_secret_in_a_part_is_masked(well, ghent):
    well.correct(ghent.id, object="postgres://app:FAKE-pw-0000@db.invalid", **ANA)
    well.correct(about("sesame", well, "ana").id, predicate="password", object="FAKEpass99", **ANA)
    assert b"FAKE" not in b"".join(well.export_lines())
