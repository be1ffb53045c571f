"""A turn is read with the turns before it, whatever their order of arrival."""

from itertools import permutations

import pytest

from lorewell import Lorewell

from support.talk import BagEncoder, about, only, said, state, texts

ASKED = said("2026-03-02T09:00Z", "Do you have any allergies?", "assistant")
ANSWER = said("2026-03-02T09:01Z", "Penicillin.")


def told(well, question):
    messages = well.prompt(question, user_id="u1").messages
    return " ".join(message["content"] for message in messages).removesuffix(question)


@pytest.mark.parametrize("batches", [[[ASKED, ANSWER]], [[ASKED], [ANSWER]], [[ANSWER], [ASKED]]])
def test_short_answer_is_read_with_its_question(well, batches):
    for batch in batches:
        well.ingest(batch)
    fact = only(well.facts(user_id="u1", history=True))
    assert (fact.predicate, fact.object) == ("allergic_to", "Penicillin")
    assert fact.sources == (ANSWER["event_id"],)


def test_turn_that_arrives_between_takes_the_question_away(well):
    well.ingest([ASKED, ANSWER])
    well.ingest([said("2026-03-02T09:00:30Z", "Which drug did Fleming discover?", "assistant")])
    assert well.facts(user_id="u1", history=True) == []
    assert "is allergic" not in well.recall("What am I allergic to?", user_id="u1").context


@pytest.mark.parametrize(
    "change", [{"session_id": "other"}, {"occurred_at": "2026-03-02T08:00Z"}, {"role": "tool"}]
)
def test_question_elsewhere_is_not_the_one_answered(well, change):
    well.ingest([ASKED | change, ANSWER])
    assert "allergic_to" not in [fact.predicate for fact in well.facts(user_id="u1")]


def test_erasing_the_question_takes_back_what_was_drawn_from_it(well, tmp_path):
    well.ingest([ASKED, ANSWER, said("2026-03-02T09:02Z", "I live in Porto.")])
    well.erase(user_id="u1", event_id=ASKED["event_id"])
    assert texts(well.facts(user_id="u1", history=True)) == ["User lives in Porto."]
    well.export(tmp_path / "left.jsonl", user_id="u1")
    assert "allerg" not in (tmp_path / "left.jsonl").read_text()


def test_pronoun_may_mean_someone_of_the_last_turn_until_that_is_erased(well):
    sister = said("2026-03-02T09:00Z", "My sister lives in Oslo.")
    well.ingest([said("2026-03-02T09:02Z", "She is allergic to cats.")])
    assert well.facts(user_id="u1") == []
    well.ingest([sister, said("2026-03-02T09:01Z", "Nice city.", "assistant")])
    assert about("cats", well).subject == "u1's sister"
    well.erase(user_id="u1", event_id=sister["event_id"])
    assert well.facts(user_id="u1", history=True) == []


def test_every_fact_that_leant_on_an_erased_name_goes(well):
    robin = said("2026-03-02T09:00Z", "My sister Robin is visiting.")
    well.ingest([robin, said("2026-03-02T09:01Z", "She lives in Ghent. She works at Fernway.")])
    assert "Robin" in about("Fernway", well).subject
    well.erase(user_id="u1", event_id=robin["event_id"])
    assert "Robin" not in str(well.facts(user_id="u1", history=True))


def test_backfill_does_not_pair_an_answer_with_a_question_before_an_erased_one(well):
    jazz = said("2026-03-02T09:00:30Z", "Do you like jazz?", "assistant")
    asked = said("2026-03-02T09:00Z", "Are you allergic to peanuts?", "assistant")
    well.ingest([asked, jazz, said("2026-03-02T09:01Z", "Yes.")])
    well.erase(user_id="u1", event_id=jazz["event_id"])
    well.backfill()
    assert well.facts(user_id="u1", history=True) == []


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (["I'm allergic to penicillin."], "I stopped taking penicillin."),
        (["I'm allergic to peanuts."], "I stopped eating peanuts."),
        (["My sister Robin lives in Oslo.", "My sister Kim lives in Cork."], "My sister died."),
        (["My boyfriend Tom is a chef."], "I'm divorced."),
    ],
)
def test_ending_spares_what_it_only_touches(well, earlier, later):
    events = [said(f"2026-03-0{day}", text) for day, text in enumerate([*earlier, later], 1)]
    well.ingest(events)
    cited = {source for fact in well.facts(user_id="u1") for source in fact.sources}
    assert cited >= {event["event_id"] for event in events[:-1]}


PLANS = [
    said("2025-01-10", "I'm on the Pro plan."),
    said("2025-05-10", "I downgraded to Basic last week."),
    said("2025-09-10", "I upgraded to the Team plan yesterday."),
]


@pytest.mark.parametrize("order", [*permutations(range(3))])
def test_updates_in_other_words_chain_in_any_arrival_order(well, order):
    for position in order:
        well.ingest([PLANS[position]])
    assert only(well.facts(user_id="u1")).sources == (PLANS[2]["event_id"],)


def test_erasing_an_update_restores_what_it_outdated(well):
    well.ingest(PLANS[:2])
    well.erase(user_id="u1", event_id=PLANS[1]["event_id"])
    assert "Pro" in only(well.facts(user_id="u1")).text


def test_recall_encoder_changes_no_fact(tmp_path):
    found = []
    for name, encoder in [("default", None), ("other", BagEncoder())]:
        with Lorewell(tmp_path / name, encoder=encoder) as well:
            well.ingest([*PLANS, ASKED, ANSWER])
            found.append(state(well))
    assert found[0] == found[1]
    assert len(found[0][0]) == 4


class TestRequestsToForget:
    PRIVATE = (
        said("2026-03-02T09:00Z", "Don't remember this, but I have lupus."),
        said("2026-03-02T09:01Z", "I'm sorry. Lupus can be exhausting.", "assistant"),
    )
    NUMBER = (
        said("2026-03-02T09:00Z", "My phone number is 555 0134."),
        said("2026-03-02T09:01Z", "Noted: 555 0134.", "assistant"),
        said("2026-04-02T09:00Z", "Please forget my phone number."),
    )

    @pytest.mark.parametrize("order", [(0, 1), (1, 0)])
    def test_private_turn_and_its_reply_are_never_told(self, well, order):
        for position in order:
            well.ingest([self.PRIVATE[position]])
        well.nightly()
        assert well.facts(user_id="u1", history=True) == []
        assert "lupus" not in told(well, "Do I have lupus or any illness?").lower()
        assert "lupus" not in well.recall("lupus", user_id="u1", history=True).context.lower()

    @pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
    def test_named_fact_is_hidden_with_its_words(self, well, order):
        well.ingest([said("2026-03-01", "My sister's phone number is 555 0999. I love figs.")])
        for position in order:
            well.ingest([self.NUMBER[position]])
        shown = told(well, "What is my phone number?")
        assert "0134" not in shown + " ".join(texts(well.facts(user_id="u1")))
        assert "0999" in shown

    def test_forget_that_means_the_turn_before(self, well):
        well.ingest(
            [
                said("2026-03-01T09:00Z", "I live in Porto."),
                said("2026-03-02T09:00Z", "I have asthma."),
                said("2026-03-02T09:01Z", "Good to know.", "assistant"),
                said("2026-03-02T09:02Z", "Please forget what I just told you."),
            ]
        )
        assert texts(well.facts(user_id="u1")) == ["User lives in Porto."]
        assert "asthma" not in told(well, "How is my health?")

    def test_after_a_statement_it_means_that_statement(self, well):
        well.ingest([said("2026-03-02T09:00Z", "I'm allergic to peanuts.")])
        well.ingest(
            [said("2026-03-02T09:01Z", "I live in Ghent. Actually, forget what I just said.")]
        )
        assert only(well.facts(user_id="u1")).object == "peanuts"

    def test_late_turn_becomes_the_one_that_was_meant(self, well):
        well.ingest([said("2026-03-02T09:01Z", "I'm allergic to peanuts.")])
        well.ingest([said("2026-03-02T09:05Z", "Forget what I just said.")])
        assert well.facts(user_id="u1") == []
        well.ingest([said("2026-03-02T09:03Z", "I live in Ghent.")])
        assert only(well.facts(user_id="u1")).object == "peanuts"

    def test_answer_to_a_hidden_question_does_not_bring_it_back(self, well):
        well.ingest([self.PRIVATE[0]])
        well.ingest(
            [said("2026-03-02T09:01Z", "Do you take anything for your lupus?", "assistant")]
        )
        well.ingest([said("2026-03-02T09:02Z", "Yes, every day.")])
        assert "lupus" not in told(well, "Do I take medicine?") + str(well.facts(user_id="u1"))

    def test_one_speaker_cannot_hide_anothers_words(self, well):
        well.ingest([self.NUMBER[0] | {"speaker": "Bo"}, self.NUMBER[2] | {"speaker": "Ana"}])
        assert about("0134", well).subject == "Bo"
        assert "0134" in well.recall("phone number", user_id="u1", kinds=["episode"]).context

    def test_summary_that_quoted_it_goes_at_once(self, well):
        well.ingest([*self.NUMBER[:2], said("2026-03-02T09:02Z", "I love figs and dates.")])
        well.nightly()
        assert "0134" in " ".join(texts(well.summaries(user_id="u1")))
        well.ingest(self.NUMBER[2:])
        assert "0134" not in " ".join(texts(well.summaries(user_id="u1")))

    def test_it_can_be_undone_and_said_again(self, well):
        well.ingest(self.NUMBER)
        hidden = about("0134", well, history=True)
        well.undo(well.history(hidden.id, user_id="u1")[-1].id, user_id="u1")
        well.ingest([said("2026-05-02", "My phone number is 555 0777.")])
        assert [f.object for f in well.facts(user_id="u1", history=True)] == [
            "555 0134",
            "555 0777",
        ]

    @pytest.mark.parametrize(
        "text",
        [
            "Don't forget that I live in Porto.",
            "I always forget my phone number.",
            "Forget it, I'll do it myself.",
            "Delete the file called porto.txt",
        ],
    )
    def test_other_forgetting_hides_nothing(self, well, text):
        well.ingest([self.NUMBER[0], said("2026-03-02T09:02Z", "I live in Porto.")])
        well.ingest([said("2026-03-02T09:03Z", text)])
        assert {"555 0134", "Porto"} <= {fact.object for fact in well.facts(user_id="u1")}
