"""Follows tasks, shopping and appointments as they are added, moved, finished and dropped."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import cast

import numpy as np
import regex

from lorewell.core.language.lexicon import parts_of_speech
from lorewell.core.language.text import STOP_WORDS, words
from lorewell.core.tracking.matching import Likeness, covered, roots, weighted
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import ADDS, CLOSES, ITEMS, QUESTIONS, SURE
from lorewell.schemas.memory.tracking import ListItem, ListKind, Span

# Of a match's score. A repeat must be surer than an ending: merging two items loses one unseen.
_SAME_ITEM, _ENDS, _MAY_END = 0.88, 0.64, 0.5
_ENDS_UNSAID = 0.7
"""Where the tagger saw only a faint sign of an ending."""
_HELD_WHOLE, _RIVALS = 0.8, 2
_MAX_OPEN = 500
"""Only this many of the latest open items can be matched, which bounds the work for a turn."""
_EVERYTHING = frozenset({"everything", "all", "whole", "entire", "lot", "clear", "both"})
_VAGUE = frozenset(roots("one thing last list task item stuff those remember make sure")) | roots(
    " ".join(_EVERYTHING)
)
_GAP = regex.compile(r"(?: \w+){0,3} ")
_LEAD = regex.compile(r"\b(?:need|have|got|remember) to (?!.* to )((?:\w+ ){1,7})$")
_SHOPPING = roots("shopping grocery groceries")


@dataclass
class _Open:
    item: ListItem
    words: dict[str, float]
    passage: Passage
    """The last that spoke of it."""


@dataclass
class Lists:
    """Reads passages in the order in which they were said."""

    likeness: Likeness
    _open: list[_Open] = field(default_factory=list)
    _closed: list[ListItem] = field(default_factory=list)

    def read(self, passages: Iterable[Passage]) -> "Lists":
        for passage in passages:
            for span in _items(passage):
                if span.label in ADDS:
                    self._add(passage, span)
                elif span.chance >= SURE or not passage.spans(*ADDS, *QUESTIONS):
                    self._change(passage, span)
            # "The milk was $2" says that it was bought.
            for span in passage.spans("on") if passage.spans("spent") else ():
                self._buy(passage, span)
        return self

    def items(self, today: date) -> list[ListItem]:
        """Closed ones too. An appointment lapses with its day, and a task only becomes overdue."""
        held = (each.item for each in self._open)
        lapsed = {"status": "past"}
        items = [it.model_copy(update=lapsed) if _is_past(it, today) else it for it in held]
        return sorted([*self._closed, *items], key=lambda item: item.added_on)

    def _add(self, passage: Passage, span: Span) -> None:
        text, name, due = passage.words(span), _list_name(passage, span), _due(passage, span)
        if _is_vague(text) or span.chance < SURE or passage.spans("put", "start"):
            return
        rivals = [
            each
            for each in self._candidates(passage)
            if each.item.list_name == name and not _is_past(each.item, passage.day)
        ]
        same, score = self._closest(text, rivals)
        # Two visits to the dentist are two appointments, unless one is said to be moved.
        is_other_day = (
            same and span.label == "event" and due and same.item.due_on not in (None, due)
        )
        if same and score >= _SAME_ITEM and not is_other_day:
            self._touch(same, passage, span, due)
            return
        item = ListItem(
            kind=cast(ListKind, span.label),
            text=text,
            list_name=name,
            added_on=passage.day,
            due_on=due,
            words=passage.sentence(span).strip(),
            speaker=passage.episode.speaker,
            sources=(passage.event_id,),
        )
        self._open.append(_Open(item, weighted(text), passage))

    def _change(self, passage: Passage, span: Span) -> None:
        text = passage.words(span)
        if not _is_vague(text):
            # "That bug? Fixed." names it a sentence earlier.
            around = passage.sentence(span) if len(roots(text)) > 1 else passage.text[: span.end]
            best, score = self._closest(text, self._on_list(passage, span), around)
            meant = [best] if best else []
        else:
            meant, score = self._pointed_at(passage, span) if span.chance >= SURE else [], 1
        is_sure = score >= (_ENDS if span.chance >= SURE else _ENDS_UNSAID)
        for each in meant:
            if span.chance < SURE and len(each.words) < 2:
                continue  # One word in common is no sign.
            if is_sure and span.label == "move":
                self._touch(each, passage, span, _due(passage, span, is_moved=True))
            elif is_sure:
                self._close(each, passage, "done" if span.label == "done" else "dropped")
            elif score >= _MAY_END and span.label in CLOSES and span.chance >= SURE / 2:
                doubt = f"{passage.day}: {passage.sentence(span).strip()}"
                each.item = _with(each.item, passage, doubt=doubt)
        if span.label == "move" and span.chance >= SURE and not is_sure:
            self._add(passage, span.model_copy(update={"label": "event"}))

    def _buy(self, passage: Passage, span: Span) -> None:
        bought = roots(passage.words(span))
        for each in self._candidates(passage):
            if (
                each.item.kind == "buy"
                and roots(each.item.text) == bought
                and each.passage is not passage
            ):
                self._close(each, passage, "done")

    def _pointed_at(self, passage: Passage, span: Span) -> list[_Open]:
        """What "that" or "everything" means: the last item of this conversation, or its list."""
        earlier = self._on_list(passage, span)
        lately = [each for each in earlier if each.passage.session == passage.session]
        if _EVERYTHING.isdisjoint(words(passage.words(span))):
            return lately[-1:]
        if passage.spans("list", above=0):
            return earlier
        if "list" in words(passage.sentence(span)):
            kind = lately[-1].item.kind if lately else "todo"
            return [each for each in earlier if (each.item.kind, each.item.list_name) == (kind, "")]
        return [each for each in lately if each.passage is lately[-1].passage]

    def _on_list(self, passage: Passage, span: Span) -> list[_Open]:
        """The candidates, narrowed to the list that the passage names if it holds any."""
        candidates = [
            each
            for each in self._candidates(passage)
            if each.passage is not passage or _is_vague(passage.words(span))
        ]
        if not (named := roots(passage.words(passage.nearest(span, passage.spans("list"))))):
            return candidates
        on_list = [each for each in candidates if is_on_list(each.item, named)]
        return on_list if on_list or _is_vague(passage.words(span)) else candidates

    def _candidates(self, passage: Passage) -> list[_Open]:
        latest = self._open[-_MAX_OPEN:]
        return [each for each in latest if each.item.speaker == passage.episode.speaker]

    def _closest(
        self, text: str, among: list[_Open], around: str = ""
    ) -> tuple[_Open | None, float]:
        """By how much of each phrase the other holds. Of equals, the latest.

        An item's words may also stand `around` the phrase, since a span can be cut short.
        """
        said = weighted(text)
        near = {*said, *weighted(around)}

        def score(each: _Open, likeness: Likeness | None = None) -> float:
            of_item = covered(each.words, near, likeness)
            of_phrase = (
                of_item
                if len(text) >= len(around.strip(" .!?\n")) > 0 and len(said) > 4
                else covered(said, each.words, likeness)
            )
            return max((of_item + of_phrase) / 2, _HELD_WHOLE * of_item * bool(around))

        best = max(reversed(among), key=score, default=None)
        if best and score(best) < _SAME_ITEM and around:
            closest = np.argsort(-self.likeness(text, [each.item.text for each in among]))
            rivals = [best, *(among[at] for at in closest[:_RIVALS])]
            best = max(rivals, key=lambda each: score(each, self.likeness))
            return best, score(best, self.likeness)
        return best, score(best) if best else 0

    def _touch(self, each: _Open, passage: Passage, span: Span, due: date | None) -> None:
        is_moved = due or span.label == "move"
        moved = {"due_on": due, "words": passage.sentence(span).strip()} if is_moved else {}
        each.item, each.passage = _with(each.item, passage, doubt="", **moved), passage
        self._open.remove(each)
        self._open.append(each)

    def _close(self, each: _Open, passage: Passage, status: str) -> None:
        self._open.remove(each)
        self._closed.append(_with(each.item, passage, status=status, closed_on=passage.day))


def is_on_list(item: ListItem, name: frozenset[str]) -> bool:
    if item.list_name:
        return bool(roots(item.list_name) & name)
    return item.kind == "buy" and bool(name & _SHOPPING)


def _with(item: ListItem, passage: Passage, **changes: object) -> ListItem:
    sources = tuple(dict.fromkeys((*item.sources, passage.event_id)))
    return item.model_copy(update={**changes, "sources": sources})


def _items(passage: Passage) -> list[Span]:
    """A task that was cut in two, or lost its verb, is made whole. A cut may be from a list."""
    found: list[Span] = []
    for span in passage.spans(*ITEMS, *[] if passage.spans("part") else ["cut"], above=0):
        last = found[-1] if found else None
        gap = passage.text[last.end : span.start] if last and last.end <= span.start else ","
        if span.label == "cut":
            found.append(span.model_copy(update={"label": "drop", "chance": SURE / 2}))
        elif last and last.label == span.label == "todo" and _continues(gap, passage.words(span)):
            update = {"end": span.end, "chance": max(last.chance, span.chance)}
            found[-1] = last.model_copy(update=update)
        elif span.label == "todo" and not _opens_with_verb(passage.words(span)):
            lead = _LEAD.search(passage.text, last.end if last else 0, span.start)
            found.append(span.model_copy(update={"start": lead.start(1)}) if lead else span)
        else:
            found.append(span)
    return found


def _continues(gap: str, phrase: str) -> bool:
    is_close = _GAP.fullmatch(gap) and not _opens_with_verb(phrase)
    return bool(is_close and ("and" not in gap.split() or " " in phrase))


def _opens_with_verb(phrase: str) -> bool:
    first, *rest = words(phrase) or [""]
    return "v" in parts_of_speech(first)[: 4 if rest and rest[0] in STOP_WORDS else 2]


def _is_vague(text: str) -> bool:
    return not roots(text) - _VAGUE


def _is_past(item: ListItem, today: date) -> bool:
    return item.kind == "event" and item.due_on is not None and item.due_on < today


def _list_name(passage: Passage, span: Span) -> str:
    name = passage.words(passage.nearest(span, passage.spans("list"))).lower()
    return name if roots(name) - _SHOPPING - _VAGUE - roots("todo") else ""


def _due(passage: Passage, span: Span, *, is_moved: bool = False) -> date | None:
    """In "from Monday to Friday", the day that is named last is the new one."""
    named = passage.dates(span) or list(passage.episode.dates if span.label == "event" else ())
    if is_moved:
        named = [period for period in reversed(passage.episode.dates) if period in named] or [
            *passage.episode.dates[-1:]
        ]
    return next((period.last for period in named if period.last >= passage.day), None)
