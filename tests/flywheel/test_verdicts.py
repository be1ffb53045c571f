"""How signals are read."""

import pytest

from lorewell.core.flywheel.conversation import Conversation
from lorewell.core.flywheel.verdicts import verdicts
from lorewell.schemas.events.event import LoggedEvent

from support.talk import at, only

QUESTION = "What is the weather in Ghent tomorrow?"


def read(*later):
    turns = [
        {"content": QUESTION},
        {"event_id": "r", "role": "assistant", "content": "Wet."},
        *later,
    ]
    common = {"user_id": "u1", "content": "", "fingerprint": ""}
    events = (
        LoggedEvent(
            **common | {"event_id": f"e{n}", "occurred_at": at(f"2026-03-02T09:0{n}")} | turn
        )
        for n, turn in enumerate(turns)
    )
    return verdicts(Conversation(events), ())


def sent(signal):
    return {"kind": "feedback", "target": "r", "signal": signal}


@pytest.mark.parametrize(
    ("turn", "signal"),
    [
        ("No, I told you I'm in Porto.", "told_you"),
        ("Hm. I already said that I hate umbrellas", "told_you"),
        ("That’s not what I asked", "told_you"),
        ("what's the weather in Ghent tomorrow??", "asked_again"),
        ("Again: the weather tomorrow, in Ghent?", "asked_again"),
        ("I told you about my dog, remember?", None),
        ("What is the weather in Paris tomorrow?", None),
        ("Ghent?", None),
        ("No, thanks.", None),
    ],
)
def test_next_turn_can_be_a_complaint(turn, signal):
    assert [(v.signal, v.reply_id) for v in read({"content": turn})] == [(signal, "r")] * bool(
        signal
    )


def test_implicit_signals_weigh_less_than_explicit_ones():
    explicit = [only(read(sent(each))).weight for each in ("like", "dislike", "correction")]
    implicit = [only(read(sent(each))).weight for each in ("copy", "interrupt", "regenerate")]
    assert [weight > 0 for weight in explicit] == [weight > 0 for weight in implicit]
    assert max(map(abs, implicit)) < min(map(abs, explicit))


def test_emotion_of_the_next_turn_reads_an_unclear_signal_and_no_other():
    def weight(signal, turn, **fields):
        return only(read(sent(signal), {"content": turn, **fields})).weight

    plain = weight("interrupt", "And on Monday.")
    assert (
        weight("interrupt", "Ugh, useless!") < plain < 0 < weight("interrupt", "Perfect, thanks!")
    )
    assert weight("interrupt", "And on Monday.", signals={"tone": "angry"}) < plain
    assert weight("dislike", "Perfect, thanks!") == -1


def test_signal_counts_once_and_a_change_of_mind_stands():
    assert only(read(sent("like"), sent("like"), sent("dislike"))).signal == "dislike"


@pytest.mark.parametrize(
    ("outcome", "succeeded"),
    [
        ({"content": "Booked the table."}, True),
        ({"content": "12 passed, 0 failed"}, True),
        ({"content": "The upload was not successful."}, False),
        ({"content": "The bug is still not fixed"}, False),
        ({"content": "The tests haven't passed"}, False),
        ({"content": "Fixed the failure, all tests passed"}, True),
        ({"metadata": {"success": False}, "session_id": None}, False),
        ({"content": "Done, but the payment failed."}, None),
        ({"content": "Request", "metadata": {"status": 500}}, None),
        ({"content": "It failed at first.", "metadata": {"success": True}}, True),
        ({"content": "Booking", "metadata": {"status": "error"}}, False),
        ({"content": "Ticket 41."}, None),
    ],
)
def test_outcome_judges_the_reply_before_it(outcome, succeeded):
    found = [(v.reply_id, v.weight > 0) for v in read({"kind": "outcome", **outcome})]
    assert found == ([] if succeeded is None else [("r", succeeded)])
