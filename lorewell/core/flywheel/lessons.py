"""Makes procedures from corrections and outcomes, and counts their successes and failures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import shorten
from typing import NamedTuple

from lorewell.core.flywheel.conversation import Exchange
from lorewell.core.flywheel.corrections import Correction, facet_of
from lorewell.core.language.text import terms
from lorewell.core.prompt.block_tags import without_echo
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.procedures import Procedure, ProcedureKind, Wording

_MAX_PROCEDURES = 100
_TASK_CHARS = 200
_ADVICE_CHARS = 600
_LEAST_ADVICE_CHARS = 8
_MAX_EVIDENCE = 20
_SAME_TASK = 0.6
_LEAST_OUTCOME_TERMS = 4
"""A bare "failed" or "done" counts towards success rates, but teaches nothing."""
_FRAME = frozenset(terms("user wants assistant always never said reply"))


class Occasion(NamedTuple):
    event: LoggedEvent
    """The correction or the outcome."""
    exchange: Exchange | None
    query: str
    project: str | None

    @property
    def question(self) -> LoggedEvent | None:
        return self.exchange.question if self.exchange else None

    @property
    def task(self) -> str:
        named = self.event.metadata.get("task")
        asked = without_echo(self.question.content) if self.question else self.query
        return _cut(named if isinstance(named, str) else asked, _TASK_CHARS)


def of_correction(
    occasion: Occasion, reading: Correction, changed_facts: bool
) -> Iterator[Procedure]:
    for order in reading.orders:
        yield _procedure("instruction", occasion, _cut(order, _ADVICE_CHARS))
    has_advice = len(reading.text) >= _LEAST_ADVICE_CHARS or reading.reply
    if (
        occasion.task
        and has_advice
        and not (reading.orders or reading.is_complaint or changed_facts)
    ):
        yield _lesson(occasion, "the reply was corrected", reading.text)


def of_outcome(occasion: Occasion, *, succeeded: bool) -> Iterator[Procedure]:
    if len(terms(told := occasion.event.content)) >= _LEAST_OUTCOME_TERMS:
        yield _lesson(occasion, "this worked" if succeeded else "this went wrong", told)


def learnt(known: Sequence[Procedure], candidates: Iterable[Procedure]) -> list[Procedure]:
    """Adds new procedures, latest last. One on a known one's subject becomes its next version."""
    procedures = list(known)
    cited = {name for each in known for version in each.versions for name in version.evidence}
    for new in candidates:
        if new.versions[0].evidence[0] not in cited:
            old = next((each for each in procedures if _same_subject(each, new)), None)
            procedures = [each for each in procedures if each is not old][1 - _MAX_PROCEDURES :]
            procedures.append(_with(old, new.versions[0]) if old else new)
    return procedures


def outcomes(recalls: Mapping[str, LoggedRecall], weights: Mapping[str, float]) -> Counter[str]:
    """Counts each procedure version's successes and failures, from its recalls' weights."""
    return Counter(
        _tally(name, number, weight > 0)
        for recall_id, weight in weights.items()
        if weight and recall_id in recalls
        for name, number in recalls[recall_id].procedures.items()
    )


def rated(procedure: Procedure, counts: Mapping[str, int]) -> Procedure:
    versions = (
        each.model_copy(
            update={
                "successes": counts.get(_tally(procedure.id, each.number, True), 0),
                "failures": counts.get(_tally(procedure.id, each.number, False), 0),
            }
        )
        for each in procedure.versions
    )
    return procedure.model_copy(update={"versions": tuple(versions)})


def _tally(procedure_id: str, number: int, succeeded: bool) -> str:
    return f"{procedure_id} {number} {'successes' if succeeded else 'failures'}"


def _lesson(occasion: Occasion, how: str, advice: str) -> Procedure:
    task, advice = occasion.task, _cut(advice, _ADVICE_CHARS)
    text = f"On “{task}”, {how}: {advice}" if task else f"Once, {how}: {advice}"
    return _procedure("lesson", occasion, text, task or advice)


def _procedure(kind: ProcedureKind, occasion: Occasion, text: str, task: str = "") -> Procedure:
    event, reply = occasion.event, occasion.exchange.reply if occasion.exchange else None
    cited = [*filter(None, (event, occasion.question if task else None))]
    wording = Wording(
        text=text,
        task=task,
        evidence=tuple(each.event_id for each in cited),
        session_ids=tuple(sorted({e.session_id for e in (*cited, reply) if e and e.session_id})),
        learnt_at=event.occurred_at,
        quotes_query=bool(task) and occasion.question is None,
    )
    return Procedure(
        id=digest(event.scope.key, event.event_id, text),
        kind=kind,
        user_id=event.user_id,
        agent_id=event.agent_id or (reply.agent_id if reply else None),
        project=occasion.project,
        versions=(wording,),
    )


def _with(old: Procedure, new: Wording) -> Procedure:
    last = old.versions[-1]
    if last.text == new.text and old.version == last.number:
        if len(last.evidence) >= _MAX_EVIDENCE:
            return old
        more = {n: (*getattr(last, n), *getattr(new, n)) for n in ("evidence", "session_ids")}
        return old.model_copy(
            update={"versions": (*old.versions[:-1], last.model_copy(update=more))}
        )
    revised = old.revised(new)
    # A correction older than the latest version is recorded, but does not come into force.
    return revised.rolled_back(old.version) if new.learnt_at < last.learnt_at else revised


def _same_subject(old: Procedure, new: Procedure) -> bool:
    if (old.kind, old.agent_id, old.project) != (new.kind, new.agent_id, new.project):
        return False
    one, other = old.versions[-1], new.versions[0]
    if old.kind == "lesson":
        first, second = set(terms(one.task)), set(terms(other.task))
        return len(first & second) >= _SAME_TASK * len(first | second)
    return _subject_of(one.text) == _subject_of(other.text)


def _subject_of(instruction: str) -> object:
    order = instruction.partition("“")[2] or instruction.partition(" to ")[2]
    facet = facet_of(order.rstrip("”"))
    return facet if facet not in (None, "layout") else frozenset(terms(order)) - _FRAME


def _cut(text: str, most: int) -> str:
    cut = shorten(text[: 2 * most], most, placeholder=" …")
    # Scripts without spaces have no word at which to cut.
    return cut if len(cut) > most // 2 else " ".join(text.split())[:most]
