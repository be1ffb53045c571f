"""Answers "what is left?" with every open item of a list, and with none that is closed."""

from collections.abc import Iterator
from datetime import date

from lorewell.core.prompt.story import noted
from lorewell.core.tracking.lists import is_on_list
from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import Passage
from lorewell.recall.rollups.history import History
from lorewell.schemas.memory.tracking import ListItem, ListKind, Rollup

_HEADINGS: dict[ListKind, str] = {
    "todo": "The user's open tasks. Those that were finished or dropped are left out:",
    "buy": "What the user still has to buy. What was bought or dropped is left out:",
    "event": "The user's coming events. Those that are past or cancelled are left out:",
}
_MAX_QUOTED_CHARS = 160


def open_lists(question: Passage, history: History, today: date) -> Iterator[Rollup]:
    kinds = [kind for kind in _HEADINGS if question.spans(f"{kind}?", above=0)]
    items = history.lists.items(today) if kinds else []
    name = roots(" ".join(map(question.words, question.spans("list", above=0))))
    named = [item for item in items if is_on_list(item, name or roots(question.text))]
    if kinds == ["todo"]:
        # What someone has to do includes their errands and, on a given day, their appointments.
        still = {item.kind for item in items if item.status == "open"}
        also: list[ListKind] = ["buy", "event"] if question.episode.dates else ["buy"]
        kinds += [kind for kind in also if kind in still]
    for kind in dict.fromkeys(item.kind for item in named) or kinds:
        if chosen := [item for item in named or items if item.kind == kind]:
            yield _rollup(kind, chosen, today)


def _rollup(kind: ListKind, items: list[ListItem], today: date) -> Rollup:
    still = [item for item in reversed(items) if item.status == "open"]
    if kind == "event":
        still.sort(key=lambda item: item.due_on or date.max)
    return Rollup(
        kind="list",
        heading=_HEADINGS[kind],
        lines=tuple(_line(item, today) for item in still) or ("- None.",),
        sources=tuple(event for item in items for event in item.sources),
    )


def _line(item: ListItem, today: date) -> str:
    notes = [f"added {item.added_on}", *filter(None, [item.speaker, item.list_name])]
    if (item.due_on and item.due_on > item.added_on) or item.due_on == today:
        notes.append(f"{'on' if item.kind == 'event' else 'due'} {item.due_on}")
    text = item.text
    # An appointment's hour and place are in its sentence.
    if item.kind == "event" and len(item.words) <= _MAX_QUOTED_CHARS:
        text += f" (said: “{item.words}”)"
    return noted(notes, f"{text} (perhaps over; {item.doubt})" if item.doubt else text)
