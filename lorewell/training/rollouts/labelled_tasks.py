"""Tasks made from a folder of events and labelled questions, as `lorewell eval` reads it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import NamedTuple

from lorewell.core.flywheel.contact_masking import mask_contacts
from lorewell.core.ingest.scrub import scrub_text
from lorewell.core.ingest.validation import Validator
from lorewell.core.language.text import terms, words
from lorewell.infra.importers import DateOrder, read_rows
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.recall.evaluation import LabelledQuestion
from lorewell.schemas.training.rollouts import Detail, Task
from lorewell.tasks.edits import MAX_FACT_CHARS
from lorewell.tasks.evaluation.labelled import events_in, read_questions
from lorewell.training.rollouts.distractors import staged

_MAX_EVIDENCE = 4
_OTHER_QUESTIONS = 2
_SMALL_TALK = 6


class _Turn(NamedTuple):
    at: datetime
    text: str


class _Case(NamedTuple):
    question: str
    evidence: dict[_Turn, Detail]


def from_folder(
    folder: Path, count: int, seed: int, date_order: DateOrder | None = None
) -> tuple[list[Task], int]:
    """At most `count` tasks, and how many of the questions cannot make one."""
    questions = read_questions(folder / "questions.jsonl")
    turns = _turns(events_in(folder), date_order)
    cases: defaultdict[Scope, list[_Case]] = defaultdict(list)
    cited: defaultdict[Scope, set[str]] = defaultdict(set)
    for question in questions:
        cited[question.scope] |= question.evidence
        if case := _case(question, turns[question.scope]):
            cases[question.scope].append(case)
    usable = [(scope, case) for scope, own in cases.items() for case in own]
    if not usable:
        raise InvalidInputError(
            f"No question in {folder} makes a task. One needs an answer that its evidence spells"
            f" out, in at most {_MAX_EVIDENCE} turns of a user's, each of at most"
            f" {MAX_FACT_CHARS:,} characters."
        )
    uncited = {
        scope: [turn for event_id, turn in turns[scope].items() if event_id not in cited[scope]]
        for scope in cases
    }
    random = Random(seed)
    random.shuffle(usable)
    tasks = [_task(case, cases[scope], uncited[scope], random) for scope, case in usable[:count]]
    return tasks, len(questions) - len(usable)


def _turns(path: Path, date_order: DateOrder | None) -> defaultdict[Scope, dict[str, _Turn]]:
    """The users' own turns, masked, by event id."""
    validator = Validator(datetime.now(UTC))
    turns: defaultdict[Scope, dict[str, _Turn]] = defaultdict(dict)
    for row in read_rows(path, date_order=date_order):
        event = validator.admit(row)
        if isinstance(event, DeadLetter):
            raise InvalidInputError(f"{path}, {event.place}: {event.cause}")
        if text := _spoken(event):
            turns[event.scope][event.event_id] = _Turn(event.occurred_at, text)
    return turns


def _spoken(event: LoggedEvent) -> str | None:
    if (event.kind, event.role) != ("message", "user") or not event.content.strip():
        return None
    text = f"{event.speaker}: {event.content}" if event.speaker else event.content
    return mask_contacts(text) if len(text) <= MAX_FACT_CHARS else None


def _case(question: LabelledQuestion, turns: Mapping[str, _Turn]) -> _Case | None:
    """A question with its evidence, if that holds at least half of the answer's terms."""
    if len(question.evidence) > _MAX_EVIDENCE or not turns.keys() >= question.evidence:
        return None
    asks = mask_contacts(scrub_text(question.question))
    answer = words(mask_contacts(scrub_text(question.answer or "")))
    wanted = {*terms(" ".join(answer))} - {*terms(asks)}
    missing, evidence = set(wanted), {}
    for turn in sorted(turns[event_id] for event_id in question.evidence):
        if found := missing.intersection(terms(turn.text)):
            value = " ".join(word for word in answer if found.intersection(terms(word)))
            evidence[turn] = Detail(value=value, wording=f"{turn.text} {asks}")
            missing -= found
    return _Case(asks, evidence) if evidence and 2 * len(missing) <= len(wanted) else None


def _task(case: _Case, cases: Sequence[_Case], uncited: Sequence[_Turn], random: Random) -> Task:
    """Adds other questions' evidence as worth storing, and uncited turns as small talk."""
    others = random.sample(cases, min(_OTHER_QUESTIONS, len(cases)))
    evidence = {turn: it for each in (*others, case) for turn, it in each.evidence.items()}
    turns = sorted([*evidence, *random.sample(uncited, min(_SMALL_TALK, len(uncited)))])
    return staged(
        [turn.text for turn in turns],
        case.question,
        random,
        worth_storing=list(evidence.values()),
        asked=list(case.evidence.values()),
    )
