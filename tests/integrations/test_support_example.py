"""The support assistant in examples/: keyed facts, a schema, a filter and a shared space."""

from lorewell import Lorewell

from support.examples import run_example


def test_model_is_handed_the_record_the_ticket_and_the_policy(home, monkeypatch):
    *_, last = run_example("support_assistant.py", monkeypatch)
    system, turn = (message["content"] for message in last.body["messages"])
    assert system.startswith("You are Acme's support assistant.")
    assert "product record] User's plan: Pro." in system
    assert "says plan: Pro] User: I downgraded to Basic" in turn
    assert "B-20931. The scanner arrived broken. [not stored]." in turn
    assert "space policies] support: Refunds are accepted within 30 days." in turn
    assert turn.endswith("Can I get a refund?")
    assert "invoice" not in system + turn
    with Lorewell(home) as well:
        assert "invoice" in well.recall("invoice", user_id="ana", where={"ticket": "T-1"}).context
        assert ("open_order", "B-20931") in {
            (fact.predicate, fact.object) for fact in well.facts(user_id="ana")
        }
        assert b"epilepsy" not in b"".join(well.export_lines())
