"""Runs an evaluation: scores recall and prompts on labelled questions, against the baselines."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from statistics import fmean, median
from typing import NamedTuple

from lorewell.context.briefing import Memories, memory_blocks
from lorewell.core.evaluation import evidence_recall, first_events, reciprocal_rank, truth_of
from lorewell.core.ingest.scrub import scrub_text
from lorewell.infra.progress import tracked
from lorewell.recall.retrieval.baselines import BASELINES, block_of, filling
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.recall.context import Message
from lorewell.schemas.recall.evaluation import (
    ALL,
    Evaluation,
    Figures,
    LabelledQuestion,
    TruthFigures,
)
from lorewell.schemas.recall.search import Query, RecalledItem
from lorewell.tasks.evaluation.judge import judge
from lorewell.tasks.evaluation.labelled import Labelled
from lorewell.tasks.ingest.run import ingest
from lorewell.tasks.nightly.run import nightly
from lorewell.tasks.services import Services

_BASELINE_DEPTH = 200
_SHORTEST_LINE = 10
"""In tokens. A baseline searches deep enough to fill its budget with such lines."""


class Told(NamedTuple):
    """A prompt's memory blocks, and the events behind them."""

    text: str = ""
    events: frozenset[str] = frozenset()


class Attempt(NamedTuple):
    question: LabelledQuestion
    method: str
    events: list[str]
    context: str
    seconds: float
    all_weak: bool = False
    told: Told = Told()


def evaluate(
    services: Services,
    memories: Memories,
    labelled: Labelled,
    now: datetime,
    *,
    k: int,
    memory_budget: int,
    deep: bool,
    answer: bool,
) -> Evaluation:
    """Ingests, runs the nightly steps and asks. `memories` is a client over `services`."""
    if answer and not services.llm:
        raise InvalidInputError("Answering needs LOREWELL_LLM_URL and LOREWELL_LLM_MODEL.")
    ingested, questions = ingest(services, labelled.rows, now), labelled.questions
    nightly(services, now)
    ours, others = [], list[Attempt]()
    for each in tracked(questions, "Questions", lambda: len(questions)):
        recalled = recall_for(services, each, now, k=k, deep=deep)
        ours.append(recalled._replace(told=told_for(services, memories, each, now, memory_budget)))
        others += baselines_for(services, each, now, k, memory_budget)
    unanswerable = [each for each in ours if not (each.question.evidence or each.question.current)]
    answerable = [(each.question, each.told.text) for each in ours if each.question.answer]
    return Evaluation(
        k=k,
        memory_budget=memory_budget,
        ingest=ingested,
        figures=figures_of(services, [*ours, *others]),
        truth=truth_figures_of(services, [*ours, *others]),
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


def recall_for(
    services: Services, question: LabelledQuestion, now: datetime, *, k: int, deep: bool
) -> Attempt:
    services.indexes.warm(question.scope)
    started = time.perf_counter()
    query = Query(text=question.question, k=k, deep=deep)
    found = services.recaller.recall(question.scope, query, question.asked_at or now)
    seconds = time.perf_counter() - started
    events = first_events((item.sources for item in found.items), k)
    all_weak = all(item.weak for item in found.items)
    return Attempt(question, "lorewell", events, found.context, seconds, all_weak)


def told_for(
    services: Services, memories: Memories, question: LabelledQuestion, now: datetime, budget: int
) -> Told:
    """What `prompt` and `wrap` put around the question, if it opens a conversation."""
    asked: Message = {"role": "user", "content": question.question}
    count, asked_at = services.recaller.count_tokens, question.asked_at or now
    blocks = memory_blocks(memories, question.scope, [asked], budget, count, now=asked_at)
    facts = (each.fact for each in (*blocks.instructions, *blocks.profile))
    text = "\n\n".join(filter(None, (blocks.standing, blocks.passing)))
    return Told(text, _events_of([*facts, *blocks.recalled, *blocks.updates]))


def baselines_for(
    services: Services, question: LabelledQuestion, now: datetime, k: int, memory_budget: int
) -> Iterator[Attempt]:
    text, today = scrub_text(question.question), (question.asked_at or now).date()
    depth = max(_BASELINE_DEPTH, memory_budget // _SHORTEST_LINE)
    with services.indexes.open(question.scope) as index:
        encoder = services.encoders.serving(index.user_state)
        for method, search in BASELINES.items():
            started = time.perf_counter()
            rows = search(index, text, encoder, depth) if index.row_of else []
            seconds = time.perf_counter() - started
            events = first_events((index.memories[row].sources for row in rows), k)
            context = block_of(index, rows[:k], today)
            kept = filling(index, rows, today, memory_budget, services.recaller.count_tokens)
            told = Told(block_of(index, kept, today), _events_of(index.memories[r] for r in kept))
            yield Attempt(question, method, events, context, seconds, told=told)


def figures_of(services: Services, attempts: Sequence[Attempt]) -> tuple[Figures, ...]:
    count = services.recaller.count_tokens
    return tuple(
        Figures(
            method=method,
            category=category,
            questions=len(group),
            recall=fmean(evidence_recall(each.events, each.question.evidence) for each in group),
            mrr=fmean(reciprocal_rank(each.events, each.question.evidence) for each in group),
            tokens=fmean(count(each.context) for each in group),
            milliseconds=1000 * median(each.seconds for each in group),
            told=fmean(evidence_recall(each.told.events, each.question.evidence) for each in group),
            told_tokens=fmean(count(each.told.text) for each in group),
        )
        for (category, method), group in _groups(it for it in attempts if it.question.evidence)
    )


def truth_figures_of(services: Services, attempts: Sequence[Attempt]) -> tuple[TruthFigures, ...]:
    count, figures = services.recaller.count_tokens, []
    for (category, method), group in _groups(it for it in attempts if it.question.current):
        truths = [truth_of(it.told.text, it.question.current, it.question.stale) for it in group]
        figures.append(
            TruthFigures(
                method=method,
                category=category,
                questions=len(group),
                right=fmean(truth.right for truth in truths),
                misled=fmean(truth.misled for truth in truths),
                told_tokens=fmean(count(each.told.text) for each in group),
            )
        )
    return tuple(figures)


def _groups(attempts: Iterable[Attempt]) -> list[tuple[tuple[str, str], list[Attempt]]]:
    """By category and method, with all categories together first."""
    groups: defaultdict[tuple[str, str], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        for category in {ALL, attempt.question.category or ALL}:
            groups[category, attempt.method].append(attempt)
    return sorted(groups.items(), key=lambda it: (it[0][0] != ALL, it[0][0]))


def _events_of(shown: Iterable[Memory | RecalledItem]) -> frozenset[str]:
    return frozenset(event for each in shown for event in each.sources)
