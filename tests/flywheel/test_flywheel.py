"""Feedback reaches memories and procedures, and the report."""

from datetime import UTC, datetime, timedelta

import pytest

from lorewell import InvalidInputError, Lorewell, NotFoundError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.reports import FeedbackReport

from support.feedback import Product
from support.talk import only, texts

pytestmark = pytest.mark.both_ways

TEAS = ["The green tea at Kettle House was lovely.", "The green tea at Leaf Corner was lovely."]


def days_on(days):
    return datetime.now(UTC) + timedelta(days=days)


def test_what_helped_rises_and_what_misled_sinks(well):
    app = Product(well, past=TEAS)
    first, second = (found := app.recall("where was the green tea lovely?")).items[:2]
    app.judge(found.id, "dislike", memory_ids=[first.id])
    app.judge(found.id, "like", memory_ids=[second.id])
    got = well.flywheel().feedback
    assert (got.signals, got.strengthened, got.weakened) == (2, 1, 1)
    after = app.recall("where was the green tea lovely?").items
    assert [item.id for item in after[:2]] == [second.id, first.id]
    assert after[0].score > second.score
    assert after[1].score < first.score


@pytest.mark.embedded_only
def test_vote_counts_most_for_the_query_that_it_was_cast_on(well):
    def best(query):
        return app.recall(query).items[0].id

    app = Product(well, past=[TEAS[0], "I drink coffee at work."])
    first, second = (found := app.recall("Where did I have tea?")).items[:2]
    app.judge(found.id, "dislike", memory_ids=[first.id])
    app.judge(found.id, "like", memory_ids=[second.id])
    well.flywheel()
    assert (best("where did I have teas"), best("Was the tea lovely?")) == (second.id, first.id)
    well.erase(user_id="u1", event_id=app.send(content="Where did I have tea?"))
    assert [
        each.votes
        for each in well._services.store.user(Scope(**app.scope)).usage().values()
        if each.votes
    ] == []


def test_rerun_adds_nothing_even_after_a_night(well):
    app = Product(well)
    app.judge(app.answer("Where do I live?", "You live in Porto."), "like")
    app.judge(app.answer("Name a café.", "Café Santiago."), "correction", "Too long.")
    first = well.flywheel()
    assert well.flywheel().feedback == FeedbackReport()
    well.nightly()
    again = well.flywheel()
    assert again.feedback.model_copy(update={"users": 0, "tenants": ()}) == FeedbackReport()
    assert (again.datasets, again.measures) == ((), first.measures)
    assert well.nightly().users == 0


def test_like_of_a_reply_goes_to_the_memories_that_it_drew_on(well):
    app = Product(well)
    app.judge(app.answer("Where do I live?", "You live in Porto."), "like")
    before = {item.text: item.score for item in app.recall("tell me of Porto and Biscuit").items}
    assert well.flywheel().feedback.strengthened == 1
    after = {item.text: item.score for item in app.recall("tell me of Porto and Biscuit").items}
    assert [text for text in before if after[text] > before[text]] == ["User lives in Porto."]


def test_likes_of_two_items_are_two_even_with_no_ids_or_times(well):
    found = Product(well).recall("tell me of Porto and Biscuit")
    like = {"kind": "feedback", "user_id": "u1", "signal": "like", "target": found.id}
    for item in found.items[:2]:
        assert well.ingest([like | {"memory_ids": [item.id]}]).accepted == 1


def test_dislikes_never_sink_an_allergy(well):
    app = Product(well, past=["I'm allergic to sesame."])
    before = only(app.recall("any allergies?").items)
    for _ in range(5):
        app.judge(app.recall("any allergies?").id, "dislike", memory_ids=[before.id])
    well.flywheel()
    assert only(app.recall("any allergies?").items).score == before.score


def test_feedback_that_arrives_first_is_joined_when_its_reply_does(well):
    app = Product(well)
    app.found = app.recall("Where do I live?")
    turns = [
        app.event(content="Where do I live?"),
        app.event(event_id="reply", role="assistant", content="In Porto.", recall_id=app.found.id),
    ]
    app.judge("reply", "like")
    early = well.flywheel().feedback
    assert (early.waiting, early.strengthened) == (1, 0)
    well.ingest(turns)
    late = well.flywheel()
    assert (late.feedback.waiting, late.feedback.strengthened) == (0, 1)
    assert late.measures[-1].agent.approval_with_memory == 1


def test_feedback_cannot_reach_another_users_recall_or_memory(well):
    ana, ben = Product(well, "ana"), Product(well, "ben")
    found = ana.recall("Where do I live?")
    ben.judge(found.id, "correction", "That's wrong.", memory_ids=[found.items[0].id])
    got = well.flywheel().feedback
    assert (got.waiting, got.weakened, got.corrections) == (1, 0, 0)
    assert ana.recall("Where do I live?").items[0] == found.items[0]


def test_shared_lesson_that_quotes_a_query_goes_with_any_erasure_of_its_user(well):
    ana = Product(well, "ana")
    asked = ana.send(content=(question := "How do I renew permit ZEBRA-7731?"))
    ana.judge(ana.recall(question).id, "correction", "Pay the fee first.")
    well.flywheel()
    well.approve_procedure(proposal := only(well.proposals()))
    well.erase(user_id="ana", event_id=asked)
    assert well.shared_procedures() == well.procedures(user_id="ana") == []
    well.opt_out(user_id="ana")
    with pytest.raises(InvalidInputError, match="opted out"):
        well.approve_procedure(proposal)


def test_instruction_has_versions_a_success_rate_and_a_way_back(well):
    app = Product(well)
    cause = app.judge(
        app.answer("Name a café.", "Santiago."), "correction", "Always answer in French."
    )
    well.flywheel()
    for signal in ("like", "like", "dislike"):
        app.judge(app.answer(f"Any {next(app._ticks)} plans?", "Oui."), signal)
    app.judge(app.answer("And a bar?", "Oui.", memory=False), "correction", "Answer in German.")
    well.flywheel()
    french, german = (procedure := only(well.procedures(user_id="u1"))).versions
    assert (french.evidence, french.successes, french.success_rate) == ((cause,), 2, 0.667)
    assert texts(app.recall("what now?").procedures) == [german.text]
    well.roll_back_procedure(procedure.id, user_id="u1")
    well.flywheel()
    assert "French" in app.recall("what now?").context
    assert "French" in well.prompt("thanks", user_id="u1").messages[0]["content"]
    assert app.recall("thanks", gate=True).context == ""
    well.roll_back_procedure(procedure.id, 0, user_id="u1")
    assert app.recall("what now?").procedures == ()
    with pytest.raises(InvalidInputError, match="versions"):
        well.roll_back_procedure(procedure.id, 7, user_id="u1")
    with pytest.raises(NotFoundError):
        well.roll_back_procedure(procedure.id, user_id="u2")


def test_lesson_is_recalled_for_similar_tasks_only(well):
    app = Product(well)
    app.answer("Deploy the billing service to production.", "Deployed.")
    app.send(kind="outcome", content="Failed: the schema migration must run before the deploy.")
    well.flywheel()
    similar = "Please deploy the invoicing service to production"
    assert "schema migration" in only(app.recall(similar).procedures).text
    assert "schema migration" in only(well.prompt(similar, user_id="u1").learnt).text
    assert app.recall("What shall I cook tonight?").procedures == ()
    for budget in range(0, 200, 15):
        assert app.recall(similar, budget=budget).tokens <= budget


def test_others_get_a_procedure_only_after_review_and_only_from_that_agent(well):
    ana, ben = Product(well, "ana", agent_id="shop"), Product(well, "ben", past=[])
    for order in ("Always give prices in euros.", "Always insult the customer."):
        ana.judge(ana.answer(f"{order[7:11]}?", "Hm."), "correction", order)
    well.flywheel()
    assert ben.recall("price?", asked_by="shop").procedures == ()
    insult, euros = well.proposals()
    well.decline_procedure(insult.id, user_id="ana")
    name = well.approve_procedure(euros, text="Give prices in euros.")
    assert well.proposals() == []
    assert texts(ben.recall("price?", asked_by="shop").procedures) == ["Give prices in euros."]
    assert ben.recall("price?", asked_by="bank").procedures == ()
    assert well.recall("price?", user_id="ben", asked_by="shop", tenant="other").procedures == ()

    ben.fields["agent_id"] = "shop"
    ben.send(content="Hello.")
    ben.judge(ben.answer("How much is it?", "Ten euros."), "like")
    well.flywheel()
    assert only(well.shared_procedures()).current.successes == 1
    well.approve_procedure(insult, replaces=name)
    well.roll_back_shared_procedure(name)
    assert texts(ben.recall("price?", asked_by="shop").procedures) == ["Give prices in euros."]


@pytest.mark.parametrize("added", [None, " Thanks."])
def test_contact_details_reach_no_other_user_even_if_the_proposal_is_edited(well, added):
    ana, order = Product(well, "ana"), "Always copy reports to ana.silva@example.com"
    ana.judge(ana.answer("Send the report.", "Done."), "correction", order)
    well.flywheel()
    proposal = only(well.proposals())
    well.approve_procedure(proposal, text=added and proposal.current.text + added)
    told = only(well.recall("Send the report.", user_id="ben").procedures).text
    assert ("[email]" in told, "silva" in told, "Thanks" in told) == (True, False, bool(added))


@pytest.mark.parametrize("part", [{}, {"session_id": "s1"}, {"event_id": "e0"}])
def test_erasure_takes_the_lessons_that_quote_it_even_once_shared(well, part):
    ana = Product(well, "ana", session_id="s1")
    ana.judge(ana.answer("Renew permit ZEBRA-7731.", "Done."), "correction", "Pay the fee first.")
    well.flywheel()
    well.approve_procedure(only(well.proposals()))
    assert "ZEBRA" in well.recall("Renew my permit", user_id="ben").context
    receipt = well.erase(user_id="ana", **part)
    assert (receipt.procedures, receipt.recalls) == (1, 1)
    well.flywheel()
    assert well.shared_procedures() == well.procedures(user_id="ana") == []
    assert b"ZEBRA" not in b"".join(well.export_lines())


def test_restore_brings_back_no_shared_procedure_of_an_erased_user(home, tmp_path):
    with Lorewell(home, shards=1) as well:
        ana = Product(well, "ana")
        ana.judge(ana.answer("Hi?", "Hi."), "correction", "Always answer in French.")
        well.flywheel()
        well.approve_procedure(only(well.proposals()))
        well.backup(tmp_path / "backup")
        well.erase(user_id="ana")
    Lorewell.restore(tmp_path / "backup", home)
    with Lorewell(home) as well:
        assert well.shared_procedures() == []


def test_export_carries_what_was_learnt(well, tmp_path):
    app = Product(well)
    app.judge(app.answer("Hi?", "Hi."), "correction", "Always answer in French.")
    well.flywheel()
    well.export(tmp_path / "export")
    with Lorewell(tmp_path / "other", shards=1) as other:
        other.import_file(tmp_path / "export")
        other.flywheel()
        assert other.procedures(user_id="u1") == well.procedures(user_id="u1")


def test_recalls_leave_the_log_in_time_and_judged_ones_later(well):
    def logged():
        export = b"".join(well.export_lines())
        return [word for word in (b"unjudged query", b"praised query") if word in export]

    app = Product(well)
    app.recall("unjudged query")
    app.judge(app.recall("praised query").id, "like")
    assert [len(logged()) for days in (29, 31, 366) if well.flywheel(days_on(days))] == [2, 1, 0]


def test_log_is_cut_even_where_only_the_night_runs(well):
    Product(well).recall("an old query")
    well.nightly(days_on(32))
    assert b"old query" not in b"".join(well.export_lines())


def test_checking_an_erasure_does_not_store_it_again(well):
    app = Product(well)
    well.erase(user_id="u1", event_id=app.send(content="My code is ZEBRA-7731."))
    found = app.recall("ZEBRA-7731")
    export = b"".join(well.export_lines()).decode()
    assert (found.id in export, "ZEBRA" in export) == (True, False)


def test_recall_waits_for_no_write_and_the_log_can_be_off(home):
    with Lorewell(home, shards=1, recall_log_days=0) as well:
        app = Product(well)
        well._services.recaller.recall_log.save()
        with well._services.store.shards.get(0).transaction():
            assert app.recall("a private query").items
        assert b"private" not in b"".join(well.export_lines())
        assert well.flywheel().measures[-1].tools.recalls == 1


def test_report_has_three_levels_and_a_trend(well):
    app = Product(well, past=["I live in Porto.", "I moved to Ghent.", "My password is hunter-22!"])
    reply = app.answer("Where did I live before?", "In Porto.")
    app.judge(reply, "like", memory_ids=[app.item("Porto")])
    app.judge(app.found.id, "copy", memory_ids=[app.item("Porto")])
    items = app.found.items
    app.judge(app.answer("What is 2 + 2?", "Five.", memory=False), "dislike")
    Product(well, "u2", past=["Hello."])
    well.erase(user_id="u2")
    well.flywheel()
    well.purge()
    today, tomorrow = well.flywheel(days_on(1)).measures
    tools, agent, system = today.tools, today.agent, today.system
    assert (tools.events, tools.recalls, tools.precision, tools.recall) == (11, 1, 1, 1)
    assert tools.noise == round(sum(item.weak for item in items) / len(items), 3)
    assert min(tools.write_ms, tools.read_ms_p50, tools.diversity, agent.added_ms) > 0
    assert (agent.replies, agent.memory_rate) == (2, 0.5)
    assert (agent.approval_with_memory, agent.approval_without_memory) == (1, 0)
    assert (system.stale_served, system.secrets_masked) == (1, 1)
    assert (system.erasures, system.erasures_completed) == (1, 0)
    assert (tomorrow.system.erasures_completed, tomorrow.tools.precision) == (1, None)
    assert well.measures(1) == [tomorrow]


def test_change_of_mind_and_later_votes_are_each_counted_once(well):
    app = Product(well, past=TEAS)
    first, second = (found := app.recall("where was the green tea lovely?")).items[:2]

    def after(signal, item):
        app.judge(found.id, signal, memory_ids=[item.id])
        tools = only(well.flywheel(today).measures).tools
        return tools.precision, tools.recall

    today = days_on(0)
    assert after("like", first) == (1, 1)
    assert after("dislike", first) == (0, 0)
    assert after("like", second) == (0.5, 1)
    assert after("like", second) == (0.5, 1)


def test_reply_that_is_judged_again_moves_to_that_day_and_in_its_procedures_rate(well):
    ana, ben = Product(well, "ana"), Product(well, "ben")
    ana.judge(ana.answer("Hi?", "Hi.", memory=False), "correction", "Always answer in French.")
    well.flywheel()
    well.approve_procedure(only(well.proposals()))
    ben.judge(ben.answer("Where do I live?", "Porto."), "like")
    ben.judge(reply := ben.answer("What do I play?", "The oboe."), "like")
    well.flywheel()
    ben.judge(reply, "dislike")
    *_, today, later = well.flywheel(days_on(2)).measures
    assert (today.agent.approval_with_memory, later.agent.approval_with_memory) == (1, 0)
    wording = only(well.shared_procedures()).current
    assert (wording.successes, wording.failures) == (1, 1)


def test_declined_proposal_can_be_put_back(well):
    ana = Product(well, "ana")
    for language in ("French", "German"):
        ana.judge(ana.answer(f"{language}?", "Hm."), "correction", f"Always answer in {language}.")
    well.flywheel()
    proposal = only(well.proposals())
    well.decline_procedure(proposal.id, user_id="ana")
    assert well.proposals() == []
    well.decline_procedure(proposal.id, user_id="ana", declined=False)
    assert only(well.proposals()).current == proposal.current


def test_one_users_fault_holds_back_nobody_else(home, monkeypatch):
    def breaking(event, *_):
        raise RuntimeError(event.content)

    with Lorewell(home, shards=1) as well:
        ana, ben = Product(well, "ana"), Product(well, "ben")
        ana.judge(ana.answer("Where do I live?", "Porto."), "correction", "I live in Ghent.")
        ben.judge(ben.answer("Where do I live?", "Porto."), "like")
        with monkeypatch.context() as patch:
            patch.setattr("lorewell.core.flywheel.corrections.read", breaking)
            got = well.flywheel().feedback
        assert (got.strengthened, only(got.held).cause) == (1, "a step raised RuntimeError")
        assert well.flywheel().feedback.corrections == 1
