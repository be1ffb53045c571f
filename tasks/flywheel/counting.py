"""Counts one user's replies and verdicts, for the report and the shared procedures' rates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from lorewell.core.flywheel import lessons, measures
from lorewell.core.flywheel.verdicts import receptions
from lorewell.infra.store.control.counters import EVER
from lorewell.schemas.base import digest
from lorewell.schemas.flywheel.feedback import Counted, LoggedRecall, Verdict
from lorewell.tasks.flywheel.feedback import Feedback

# What is counted, the id of the reply or recall, and what that counts for.
Judgement = tuple[str, str, Counted]


class Recount(NamedTuple):
    counted: dict[str, Counted]
    """For the next checkpoint. What was erased or has expired leaves it, and stays counted."""
    changes: Mapping[str, Counter[str]]
    """What to add to the counters, by period. An amount may be negative."""


def of_replies(feedback: Feedback, arrived: Collection[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, exchange in feedback.conversation.exchanges.items():
        if name in arrived:
            recall = feedback.recalls.get(exchange.reply.recall_id or "")
            counts.update(measures.of_reply(exchange.reply, recall))
    return counts


def judgements(
    feedback: Feedback, recalls: Sequence[LoggedRecall], shared_ids: tuple[str, ...], day: date
) -> Iterator[Judgement]:
    """What each judged reply and recall counts for, by all of its verdicts so far."""
    today = day.isoformat()
    for name, weight in feedback.receptions.items():
        reply = feedback.conversation.events[name]
        counts = dict(measures.of_reception(reply, weight)) if weight else {}
        yield "reply", name, Counted(period=today, counts=counts)
    weights = receptions(feedback.verdicts, "recall_id")
    for recall in (each for each in recalls if each.judged):
        yield "items", recall.id, Counted(period=today, counts=dict(measures.of_judged(recall)))
        outcomes = lessons.outcomes(feedback.recalls, {recall.id: weights.get(recall.id, 0)})
        counts = {name: n for name, n in outcomes.items() if name.startswith(shared_ids)}
        yield "procedures", recall.id, Counted(period=EVER, counts=counts)


def recount(
    before: Mapping[str, Counted], current: Iterable[Judgement], fresh: Sequence[Verdict]
) -> Recount:
    """Counts each reply and recall once: a fresh verdict replaces what it counted for before."""
    judged_anew = {v.reply_id for v in fresh} | {v.recall_id for v in fresh}
    counted: dict[str, Counted] = {}
    changes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for what, name, new in current:
        old = before.get(key := digest(what, name))
        if name in judged_anew and new.counts != (old.counts if old else {}):
            if old:
                changes[old.period].subtract(old.counts)
            changes[new.period].update(new.counts)
            counted[key] = new
        elif old:
            counted[key] = old
    return Recount(counted, changes)
