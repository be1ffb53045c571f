"""Measuring recall on a folder of events and labelled questions, beside the baselines."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean, median
from typing import Literal, NamedTuple

from pydantic import ValidationError

from lorewell.core.measures import evidence_recall, first_events, reciprocal_rank
from lorewell.core.scrub import scrub_text
from lorewell.core.story import block
from lorewell.infra.files import read_rows
from lorewell.infra.progress import with_progress
from lorewell.recall.baselines import BASELINES
from lorewell.recall.lines import line
from lorewell.recall.matches import Match
from lorewell.schemas.errors import InvalidInputError, explain
from lorewell.schemas.evaluation import ALL, Evaluation, Figures, LabelledQuestion
from lorewell.schemas.recall import Query
from lorewell.tasks.ingest import ingest
from lorewell.tasks.judge import judge
from lorewell.tasks.nightly import nightly
from lorewell.tasks.services import Services

_EVENT_FILES = ("events.jsonl", "events.json", "events.csv", "events.parquet")


class Attempt(NamedTuple):
    question: LabelledQuestion
    method: str
    events: list[str]
    context: str
    seconds: float
    all_weak: bool = False


def evaluate(
    services: Services,
    folder: Path,
    now: datetime,
    *,
    k: int,
    deep: bool,
    answer: bool,
    date_order: Literal["dmy", "mdy"] | None,
) -> Evaluation:
    questions = read_questions(folder / "questions.jsonl")
    if answer and not services.llm:
        raise InvalidInputError("Answering needs LOREWELL_LLM_URL and LOREWELL_LLM_MODEL.")
    events = events_in(folder)
    ingested = ingest(
        services, with_progress(read_rows(events, date_order=date_order), events), now
    )
    nightly(services, now)
    ours = [recall_for(services, each, now, k=k, deep=deep) for each in questions]
    others = [attempt for each in questions for attempt in baselines_for(services, each, now, k)]
    unanswerable = [attempt for attempt in ours if not attempt.question.evidence]
    answerable = [(each.question, each.context) for each in ours if each.question.answer]
    return Evaluation(
        k=k,
        ingest=ingested,
        figures=figures_of(services, [*ours, *others]),
        unanswerable=len(unanswerable),
        flagged=sum(attempt.all_weak for attempt in unanswerable),
        unknown_evidence=sum(
            len(each.evidence) - len(services.store.user(each.scope).events(each.evidence))
            for each in questions
        ),
        answers=judge(services.llm, services.llm_token_cap, answerable)
        if answer and services.llm
        else None,
    )


def read_questions(path: Path) -> list[LabelledQuestion]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text.") from None
    questions = []
    for number, text in enumerate(lines, start=1):
        try:
            if text.strip():
                questions.append(LabelledQuestion.model_validate_json(text))
        except ValidationError as error:
            raise InvalidInputError(f"{path}, line {number}: {explain(error)}") from None
    if not questions:
        raise InvalidInputError(f"{path} holds no questions.")
    return questions


def recall_for(
    services: Services, question: LabelledQuestion, now: datetime, *, k: int, deep: bool = False
) -> Attempt:
    services.shelves.warm(question.scope)
    started = time.perf_counter()
    query = Query(text=question.question, k=k, deep=deep)
    found = services.recaller.recall(question.scope, query, now)
    seconds = time.perf_counter() - started
    events = first_events((item.sources for item in found.items), k)
    all_weak = all(item.weak for item in found.items)
    return Attempt(question, "lorewell", events, found.context, seconds, all_weak)


def figures_of(services: Services, attempts: Sequence[Attempt]) -> tuple[Figures, ...]:
    groups: defaultdict[tuple[str, str], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        for category in (
            {ALL, attempt.question.category or ALL} if attempt.question.evidence else ()
        ):
            groups[category, attempt.method].append(attempt)
    return tuple(
        Figures(
            method=method,
            category=category,
            questions=len(group),
            recall=fmean(evidence_recall(each.events, each.question.evidence) for each in group),
            mrr=fmean(reciprocal_rank(each.events, each.question.evidence) for each in group),
            tokens=fmean(services.recaller.count_tokens(each.context) for each in group),
            milliseconds=1000 * median(each.seconds for each in group),
        )
        for (category, method), group in sorted(
            groups.items(), key=lambda it: (it[0][0] != ALL, it[0][0])
        )
    )


def baselines_for(
    services: Services, question: LabelledQuestion, now: datetime, k: int
) -> Iterator[Attempt]:
    text = scrub_text(question.question)
    with services.shelves.open(question.scope) as shelf:
        encoder = services.encoders.serving(shelf.account)
        for method, search in BASELINES.items():
            started = time.perf_counter()
            found = (
                [shelf.memories[row] for row in search(shelf, text, encoder)]
                if shelf.row_of
                else []
            )
            seconds = time.perf_counter() - started
            context = block([line(Match(memory, 1, "active"), now.date()) for memory in found[:k]])
            events = first_events((memory.sources for memory in found), k)
            yield Attempt(question, method, events, context, seconds)


def events_in(folder: Path) -> Path:
    for name in _EVENT_FILES:
        if (folder / name).is_file():
            return folder / name
    raise InvalidInputError(f"{folder} needs one of {', '.join(_EVENT_FILES)}.")
