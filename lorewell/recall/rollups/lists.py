"""Answers "what is left?" with every open item of a list, and with none that is closed."""

from collections.abc import Iterator, Sequence
from datetime import date

from lorewell.core.prompt.story import noted, project_note
from lorewell.core.tracking.items import is_on_list
from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import ADDS
from lorewell.schemas.memory.tracking import ListItem, Rollup

_CAVEAT = "kept by machine. If the user's own words say otherwise, they win:"
_HEADINGS = {
    "todo": f"The user's open tasks, without the finished and dropped ones, as {_CAVEAT}",
    "buy": f"What the user still has to get, as {_CAVEAT}",
    "event": f"The user's coming events, without the past and cancelled ones, as {_CAVEAT}",
}
_MAX_QUOTED_CHARS = 160
_FAINT_AFTER_DAYS, _MAX_FAINT = 14, 20


def lists_asked_for(question: Passage, items: Sequence[ListItem]) -> Iterator[list[ListItem]]:
    """The items of each, closed ones too."""
    kinds = [kind for kind in ADDS if question.spans(f"{kind}?", above=0)]
    name = roots(" ".join(map(question.words, question.spans("list", above=0))))
    named = [item for item in items if is_on_list(item, name or roots(question.text))]
    if kinds == ["todo"]:
        # What someone has to do includes their errands and, on a given day, their appointments.
        still = {item.kind for item in items if item.status == "open"}
        also = ["buy", "event"] if question.episode.dates else ["buy"]
        kinds += [kind for kind in also if kind in still]
    for kind in dict.fromkeys(item.kind for item in named) or kinds:
        if chosen := [item for item in named or items if item.kind == kind]:
            yield chosen


def open_items(items: Sequence[ListItem], today: date) -> Rollup:
    still = [item for item in reversed(items) if item.status == "open"]
    if items[0].kind == "event":
        still.sort(key=lambda item: item.due_on or date.max)
    faint = [
        it for it in still if not it.is_sure and (today - it.added_on).days > _FAINT_AFTER_DAYS
    ]
    lines = [_line(item, today) for item in still if item not in faint] or ["- None."]
    if faint:
        said = "; ".join(f"{item.text} ({item.added_on})" for item in faint[:_MAX_FAINT])
        lines.append(noted(["said in passing, and probably no tasks"], said))
    return Rollup(
        kind="list",
        heading=_HEADINGS[items[0].kind],
        lines=tuple(lines),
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
