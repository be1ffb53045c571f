"""Formats a memory as one dated line for a model to read."""

import re
from collections.abc import Iterable
from datetime import date

from lorewell.core.memory import keyed
from lorewell.core.prompt.story import RECORD, dated, label, project_note
from lorewell.recall.rendering.matches import Match
from lorewell.schemas.memory.memories import Fact

_SUPERSEDED = "superseded in whole or part"
_NOTED_CHARS = 80
_VOICE = re.compile(r"(?<=\s)/(?=\s+[^/:]{1,40}:)")


def line(
    match: Match,
    today: date,
    project: str | None = None,
    space: str | None = None,
    records: Iterable[Fact] = (),
) -> str:
    """`project` is the query's. If it has none, a project's memory is labelled.

    `records` are the keyed facts from which it may differ.
    """
    beside = [*map(_record_note, records)]
    memory, question, header = match.memory, match.question, match.header
    said_on = None if memory.misdated else memory.last_confirmed.date()
    place = [label("space", space)] if space else []
    place += project_note(memory.project, project)
    if memory.kind == "fact":
        return dated(said_on, memory.text, *place, *_fact_notes(memory, match, today), *beside)
    text = memory.text
    if memory.kind == "episode":
        text = _said(memory.said_by, f"{header} … {text}" if header else text)
        if question:
            text = f"{_said(question.said_by, question.text)} / {text}"
        days = [each for each in memory.dates if each.relative and each.label != str(said_on)]
        if said_on and (resolved := {f"{each.phrase} = {each.label}": 0 for each in days}):
            text += f" ({'; '.join(resolved)})"
    outdated = [_SUPERSEDED] if match.status == "superseded" else []
    return dated(said_on, text, *place, *outdated, *beside)


def _record_note(record: Fact) -> str:
    """It stands within the line's brackets, where no user's words can pass for it."""
    day = "" if record.misdated else f" of {record.valid_to or record.last_confirmed:%Y-%m-%d}"
    name = keyed.label(record.predicate)
    value = record.object[:_NOTED_CHARS] + "…" * (len(record.object) > _NOTED_CHARS)
    says = f"{name} {value} has ended" if record.valid_to else f"{name}: {value}"
    return label(f"but the {RECORD}{day} says", says)


def _said(speaker: str, text: str) -> str:
    """Prefixes the speaker, and escapes any "/ Name:" that could pass for another's reply."""
    return _VOICE.sub(r"\\/", f"{speaker}: {text}")


def _fact_notes(fact: Fact, match: Match, today: date) -> list[str]:
    notes = [RECORD] if fact.keyed else []
    if match.status != "active":
        notes.append(match.status)
    if fact.valid_to:
        notes.append(f"until {fact.valid_to:%Y-%m-%d}")
    # A move has a date too, but "past" would read as if the address no longer held.
    if fact.happens_on and not fact.valid_to and fact.category != "identity":
        notes.append("past" if fact.happens_on < today else "upcoming or today")
    return notes
