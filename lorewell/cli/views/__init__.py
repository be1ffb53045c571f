"""Prints results as text or JSON, with the views for ingest, nightly, recall, facts and status."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import TypeVar

import regex
from pydantic_core import to_json
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from lorewell.core.prompt.rollups import sections
from lorewell.core.prompt.story import in_order
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.recall.prompt import Prompt
from lorewell.schemas.recall.search import Recall
from lorewell.schemas.reports import (
    ImportReport,
    IngestReport,
    LLMReport,
    NightlyReport,
    Rejection,
    RunReport,
    StoreStatus,
)

Shown = TypeVar("Shown")
View = Iterator[RenderableType]

_MAX_REJECTIONS = 10
_MAX_SOURCES = 4


def show(result: Shown, view: Callable[[Shown], View], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(to_json(result, indent=2) + b"\n")
        return
    console = Console(markup=False, emoji=False, highlight=False)
    for part in view(result):
        console.print(part, soft_wrap=isinstance(part, str))


def working(what: str) -> AbstractContextManager[object]:
    return Console(stderr=True).status(what)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def run(report: RunReport) -> View:
    yield from ingest(report.ingest)
    yield from nightly(report.nightly)


def ingest(report: IngestReport) -> View:
    yield (
        f"Ingest: {report.accepted:,} accepted, {count(report.duplicates, 'duplicate')}, "
        f"{report.rejected:,} rejected; {count(report.episodes, 'episode')} and "
        f"{count(report.facts, 'new fact')}."
    )
    if report.erased:
        yield f"Of the duplicates, an erasure covers {report.erased:,}: what is erased stays out."
    if report.lost:
        yield f"Lost: Kafka deleted {count(report.lost, 'message')} that the store did not have."
    yield from skipped(report.skipped)
    yield from report.warnings
    if report.rejected:
        yield _rejections(report.rejections[:_MAX_REJECTIONS])
        yield "Rejected rows are kept: see `lorewell dead-letters`."


def skipped(reasons: Counter[str]) -> View:
    if reasons:
        yield table(["Skipped", "Why"], ([f"{n:,}", why] for why, n in reasons.most_common()))


def nightly(report: NightlyReport) -> View:
    changes = ", ".join(f"{what} {times:,}" for what, times in report.changes.items())
    yield f"Nightly: {count(report.users, 'user')} due; {changes or 'nothing changed'}."
    if report.reencoded_users:
        yield f"Encoded {count(report.reencoded_users, 'user')} again with the new encoder."
    yield from _llm(report.llm)
    if report.gates:
        yield table(
            ["Suite", "Quality check", "Rows", "Result"],
            (
                [gate.suite, gate.check, f"{gate.rows:,}", _verdict(gate.failures, gate.blocking)]
                for gate in report.gates
            ),
        )
        yield f"Data Docs: {report.data_docs}"
    if report.held:
        yield table(["Held back", "Cause"], ([user.key, user.cause] for user in report.held))
        yield "They stay due. To apply changes in spite of a gate: `lorewell nightly --force`."


def recall(found: Recall) -> View:
    if found.items:
        yield from _recalled(found)
    elif not found.rollups:
        yield "Nothing found."
    yield from (inert(line).plain for line in sections(found.rollups))


def _recalled(found: Recall) -> View:
    yield table(
        ["Score", "Kind", "Said", "Memory", "Sources"],
        (
            [
                f"{item.score:.2f}{' weak' if item.weak else ''}",
                item.kind,
                str(item.said_on),
                in_project(
                    item.text if item.status == "active" else f"({item.status}) {item.text}",
                    item.project,
                ),
                _sources(item.sources),
            ]
            for item in found.items
        ),
    )
    for place, item in enumerate(found.items, start=1):
        if why := item.explanation:
            signals = ", ".join(f"{name} {value:g}" for name, value in why.signals.items() if value)
            yield Text(f"{place}. Found by {', '.join(why.found_by)}: {signals}")
    listed = {item.id for item in found.items}
    for later in in_order(found.items):
        if later.id not in listed:
            yield inert(f"Said later, on {later.said_on}: {later.text}")
    yield from found.problems
    yield from (inert(f"Ask the user: {question.text}") for question in found.questions)


def prompt(built: Prompt) -> View:
    for message in built.messages:
        yield f"[{message['role']}]"
        yield from (inert(line).plain for line in str(message["content"]).split("\n"))
    yield from map(inert, built.problems)


def facts(found: list[Fact]) -> View:
    if not found:
        yield "No facts."
        return
    now = datetime.now(UTC)
    yield table(
        ["Fact", "Status", "From", "Until", "Sources"],
        (
            [
                in_project(fact.text, fact.project),
                "expired" if fact.status == "active" and not fact.is_live(now) else fact.status,
                f"{fact.valid_from:%Y-%m-%d}",
                f"{fact.valid_to:%Y-%m-%d}" if fact.valid_to else "",
                _sources(fact.sources),
            ]
            for fact in found
        ),
    )


def status(store: StoreStatus) -> View:
    rows = {
        "users": f"{store.users:,} ({store.users_due:,} due tonight)",
        "events": f"{store.events:,}",
        **{
            f"{kind} memories": ", ".join(f"{n:,} {state}" for state, n in states.items())
            for kind, states in store.memories.items()
        },
        "LLM queue": f"{store.llm_queue:,}",
        "dead letters": f"{store.dead_letters:,}",
        **{f"encoder {name}": count(users, "user") for name, users in store.encoders.items()},
        "store": f"format {store.format_version}, {count(store.shards, 'shard')}",
    }
    yield table(["What", "How many"], rows.items())


def imported(report: ImportReport) -> View:
    yield f"Imported {count(report.users, 'user')}; {report.skipped_users:,} here already."


def dead_letters(found: list[DeadLetter]) -> View:
    yield _rejections(map(Rejection.of, found)) if found else "No dead letters."


def _llm(report: LLMReport) -> View:
    if report != LLMReport():
        yield (
            f"LLM: {count(report.facts, 'fact')} kept and {report.rejected:,} rejected from "
            f"{count(report.turns, 'turn')}; {report.waiting:,} waiting, {report.parked:,} parked; "
            f"{count(report.calls, 'call')}, "
            f"{count(report.prompt_tokens + report.completion_tokens, 'token')}."
        )
        yield from report.problems


def _verdict(failures: int, blocking: bool) -> str:
    return f"{failures:,} {'failed' if blocking else 'warned'}" if failures else "passed"


def _rejections(rejections: Iterable[Rejection]) -> Table:
    rows = ([each.letter_id, f"{each.source}, {each.place}", each.cause] for each in rejections)
    return table(["Dead letter", "Place", "Cause"], rows)


def in_project(text: str, project: str | None) -> str:
    return f"{text} (project {project})" if project else text


def _sources(ids: Sequence[str]) -> str:
    more = len(ids) - _MAX_SOURCES
    return ", ".join(ids[:_MAX_SOURCES]) + (f" and {more} more" if more > 0 else "")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(inert, row))
    return table


def inert(text: str) -> Text:
    """Makes users' text and ids safe to print: no Rich markup, and no control codes."""
    return Text(regex.sub(r"[\s\p{Cc}]+", " ", text))
