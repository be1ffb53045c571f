"""Answers "what is left?" with every open item of a list, and with none that is closed."""

from collections.abc import Iterator, Sequence
from datetime import date

import regex

from lorewell.core.prompt.story import noted, project_note
from lorewell.core.tracking.items import is_on_list
from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import ADDS, MAY_ASK
from lorewell.schemas.memory.tracking import ListItem, Rollup, Span

_CAVEAT = "kept by machine. If the user's own words say otherwise, they win:"
_HEADINGS = {
    "todo": f"The user's open tasks, without the finished and dropped ones, as {_CAVEAT}",
    "buy": f"What the user still has to get, as {_CAVEAT}",
    "event": f"The user's coming events, without the past and cancelled ones, as {_CAVEAT}",
}
_USUAL = roots(
    """do get buy go finish done tackle handle work home list todo task shop shopping store grocery
    supermarket calendar current whole full entire personal open weekly daily chore errand
    now today tomorrow day week month next rest moment look forward remember"""
)
_NARROWING = regex.compile(
    r"(?i)\G[^.,;?!]*?\b(?:(?:do|need|buy) (?:to(?! do| buy| get)|about|for|(?=my)))([^.,;?!]*)"
)
_LIST_NAME = regex.compile(r"(?i)\b(?:my|the|our) (\w+) list\b")
_CLOSED = regex.compile(r"(?i)\b(?:finished|completed|done|cross\w* off|tick\w* off)")
_OPEN = regex.compile(r"(?i)n't|\b(?:not|un\w+|left|still|yet|remain\w*|open|need\w*|to be|get)\b")
_MAX_QUOTED_CHARS = 160
_FAINT_AFTER_DAYS, _MAX_FAINT = 14, 20


def lists_asked_for(question: Passage, items: Sequence[ListItem]) -> Iterator[list[ListItem]]:
    """The items of each, closed ones too."""
    asking = question.spans(*(f"{kind}?" for kind in ADDS), above=MAY_ASK)
    kinds = list(dict.fromkeys(span.label.removesuffix("?") for span in asking))
    names = [*map(question.words, question.spans("list")), *_LIST_NAME.findall(question.text)]
    name = roots(" ".join(names)) - _USUAL
    if named := [item for item in items if is_on_list(item, name or roots(question.text))]:
        items, kinds = named, list(dict.fromkeys(item.kind for item in named))
    elif matter := name or _matter(question, asking[-1]):
        items = [item for item in items if roots(item.words) & matter]
    elif kinds == ["todo"]:
        # What someone has to do includes their errands and, on a given day, their appointments.
        still = {item.kind for item in items if item.status == "open"}
        is_ahead = any(
            period.first >= question.day or period.last > question.day
            for period in question.episode.dates
        )
        also = ["buy", "event"] if is_ahead else ["buy"]
        kinds += [kind for kind in also if kind in still]
    for kind in kinds:
        if chosen := [item for item in items if item.kind == kind]:
            yield chosen


def _matter(question: Passage, asking: Span) -> frozenset[str]:
    """What narrows it, as in "what do I need to do to install Docker?"."""
    rest = _NARROWING.search(question.text, asking.start)
    dates = roots(" ".join(period.phrase for period in question.episode.dates))
    return roots(rest[1]) - dates - _USUAL if rest else frozenset()


def asks_for_closed(question: Passage) -> bool:
    return bool(_CLOSED.search(question.text) and not _OPEN.search(question.text))


def closed_items(items: Sequence[ListItem]) -> Rollup:
    closed = [item for item in items if item.closed_on]
    closed.sort(key=lambda item: item.closed_on or date.min, reverse=True)
    lines = tuple(noted([f"{item.status} {item.closed_on}"], item.text) for item in closed)
    sources = tuple(dict.fromkeys(event for item in closed for event in item.sources))
    heading = f"What the user has finished or dropped, as {_CAVEAT}"
    return Rollup(kind="list", heading=heading, lines=lines or ("- None.",), sources=sources)


def open_items(items: Sequence[ListItem], today: date) -> Rollup:
    still = [item for item in reversed(items) if item.status == "open"]
    if items[0].kind == "event":
        still.sort(key=lambda item: item.due_on or date.max)
    faint = [
        it for it in still if not it.is_sure and (today - it.added_on).days > _FAINT_AFTER_DAYS
    ]
    lines = [_line(item, today) for item in still if item not in faint]
    if faint:
        said = "; ".join(f"{item.text} ({item.added_on})" for item in faint[:_MAX_FAINT])
        lines.append(noted(["said in passing, and perhaps no tasks"], said))
    return Rollup(
        kind="list",
        heading=_HEADINGS[items[0].kind],
        lines=tuple(lines) or ("- None.",),
        sources=tuple(dict.fromkeys(event for item in still for event in item.sources)),
    )


def _line(item: ListItem, today: date) -> str:
    notes = [f"added {item.added_on}", *filter(None, [item.speaker, item.list_name])]
    notes += project_note(item.project, None)
    if item.due_on and (item.due_on > item.added_on or item.due_on == today):
        notes.append(f"{'on' if item.kind == 'event' else 'due'} {item.due_on}")
    text = item.text
    # An appointment's hour and place are in its sentence.
    if item.kind == "event" and len(item.words) <= _MAX_QUOTED_CHARS:
        text += f" (said: “{item.words}”)"
    return noted(notes, f"{text} (perhaps over; {item.doubt})" if item.doubt else text)
