"""Follows tasks, shopping and appointments as they are added, moved, finished and dropped."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import cast

import numpy as np
import regex

from lorewell.core.language.text import STOP_WORDS, words
from lorewell.core.tracking import items
from lorewell.core.tracking.matching import Likeness, covered, is_other_act, root, roots, weighted
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import ADDS, CLOSES, QUESTIONS, SURE
from lorewell.schemas.memory.tracking import ListItem, ListKind, Span

# Of a match's score. A repeat must be surer than an ending: merging two items loses one unseen.
_SAME_ITEM, _ENDS, _MAY_END = 0.88, 0.64, 0.5
_ENDS_UNSAID = 0.7
"""Where the tagger saw only a faint sign of an ending."""
_IN_SENTENCE = 0.8
"""The score of an item whose words are all in the sentence, though not all in the span."""
_RIVALS = 2
_CLEAR = 0.72
_MAX_OPEN = 500
"""Only this many of the latest open items can be matched, which bounds the work for a turn."""
_UNDATED_EVENT_LASTS = timedelta(days=60)
_POINTERS = frozenset({"that", "it", "this", "one"})
_SHOPPED = regex.compile(r"(?i)\b(?:bought|picked up|shop\w*)\b")
_EXCEPT = regex.compile(r"(?i)\b(?:but|except|apart from|other than|bar)\b(.*)")


@dataclass(eq=False)
class _Open:
    item: ListItem
    words: dict[str, float]
    passage: Passage
    """The last that spoke of it."""

    @cached_property
    def roots(self) -> frozenset[str]:
        return frozenset(map(root, self.words))


class Lists:
    def __init__(self, passages: Iterable[Passage], likeness: Likeness) -> None:
        """The passages come in the order in which they were said."""
        self._likeness = likeness
        self._open: list[_Open] = []
        self._closed: list[ListItem] = []
        for passage in passages:
            for span in items.item_spans(passage):
                if span.label in ADDS:
                    self._add(passage, span)
                elif span.chance >= SURE or not passage.spans(*ADDS, *QUESTIONS):
                    self._change(passage, span)
            # "The milk was $2" says that it was bought.
            for span in passage.spans("on") if passage.spans("spent") else ():
                for each in self._bought(passage, span):
                    self._close(each, passage, "done")

    def on(self, today: date) -> list[ListItem]:
        """Closed ones too. An appointment lapses with its day, and a task only becomes overdue."""
        lapsed = {"status": "past"}
        held = [
            it.item.model_copy(update=lapsed if _is_past(it, today) else {}) for it in self._open
        ]
        return sorted([*self._closed, *held], key=lambda item: item.added_on)

    def _add(self, passage: Passage, span: Span, kind: ListKind | None = None) -> None:
        text, due = passage.words(span), items.due_day(passage, span)
        if items.is_vague(text) or span.chance < SURE or items.is_anothers(passage, span):
            return
        if passage.spans("put", "start"):  # It is a document's.
            return
        name, kind = items.own_list_name(passage, span), kind or cast(ListKind, span.label)
        rivals = [
            each
            for each in self._candidates(passage)
            if each.item.list_name == name and not _is_past(each, passage.day)
        ]
        same, score = self._same(text, rivals)
        # Two visits to the dentist are two appointments, unless one is said to be moved.
        is_other_day = same and kind == "event" and due and same.item.due_on not in (None, due)
        if same and score >= _SAME_ITEM and not is_other_day:
            self._touch(same, passage, span)
            return
        item = ListItem(
            kind=kind,
            text=text,
            list_name=name,
            added_on=passage.day,
            due_on=due,
            is_sure=span.chance >= _CLEAR or kind != "todo",
            words=passage.sentence(span).strip(),
            speaker=passage.episode.speaker,
            project=passage.episode.project,
            sources=(passage.event_id,),
        )
        self._open.append(_Open(item, weighted(text), passage))

    def _change(self, passage: Passage, span: Span) -> None:
        if items.is_anothers(passage, span):
            return
        meant, score = self._meant(passage, span)
        is_sure = score >= (_ENDS if span.chance >= SURE else _ENDS_UNSAID)
        for each in meant:
            if is_sure and span.label == "move":
                self._touch(each, passage, span)
            elif is_sure:
                self._close(each, passage, "done" if span.label == "done" else "dropped")
            elif score >= _MAY_END and span.label in CLOSES and span.chance >= SURE / 2:
                doubt = f"{passage.day}: {passage.sentence(span).strip()}"
                each.item = _with(each.item, passage, doubt=doubt)
        if span.label == "move" and not is_sure:
            self._add(passage, span, "event")

    def _meant(self, passage: Passage, span: Span) -> tuple[list[_Open], float]:
        text, is_sure = passage.words(span), span.chance >= SURE
        if items.is_vague(text):
            return (self._pointed_at(passage, span) if is_sure else []), 1
        if is_sure and len(bought := self._bought(passage, span)) > 1:
            return bought, 1
        among = [each for each in self._on_list(passage, span) if each.passage is not passage]
        if not is_sure:  # One word in common is then no sign.
            among = [each for each in among if len(each.words) > 1]
        # "That bug? Fixed." names it a sentence earlier.
        around = passage.sentence(span) if len(roots(text)) > 1 else passage.text[: span.end]
        if whose := _owners(passage.sentence(span)):  # Dad's birthday is not Ana's.
            among = [each for each in among if _owners(each.item.text) <= whose]
        best, score = self._ended(text, around, among, by_meaning=is_sure)
        if not best:
            return [], 0
        if span.label == "done" and is_other_act(
            best.item.text, items.with_verb(passage, span), self._likeness
        ):
            return [best], min(score, _MAY_END)
        # The same task may have been added again, with more words or fewer.
        twins = (it for it in among if it is not best and _are_twins(it, best))
        return [best, *twins], score

    def _bought(self, passage: Passage, span: Span) -> list[_Open]:
        """The things to buy that the span names in full, as "the milk and eggs" does."""
        parts = {roots(part) for part in regex.split(r",| and ", passage.words(span))}
        wanted = (it for it in self._candidates(passage) if it.item.kind == "buy")
        return [it for it in wanted if it.passage is not passage and roots(it.item.text) in parts]

    def _pointed_at(self, passage: Passage, span: Span) -> list[_Open]:
        """What "that" or "everything" means: the last item of this conversation, or its list."""
        earlier, said = self._on_list(passage, span), set(words(passage.words(span)))
        lately = [each for each in earlier if each.passage.session == passage.session]
        if not said & items.EVERYTHING:
            # In "finished the book, take it off", it has been named already.
            is_named = any(it.end <= span.start for it in passage.spans(*CLOSES, "move"))
            return lately[-1:] if said & _POINTERS and not is_named else []
        spared = roots("".join(_EXCEPT.findall(passage.sentence(span))))
        earlier = [each for each in earlier if not roots(each.item.text) & spared]
        if passage.spans("list"):
            return earlier
        if "list" in words(passage.sentence(span)):
            kind = lately[-1].item.kind if lately else "todo"
            return [each for each in earlier if (each.item.kind, each.item.list_name) == (kind, "")]
        if not lately and _SHOPPED.search(passage.sentence(span)):
            return [
                each for each in earlier if (each.item.kind, each.item.list_name) == ("buy", "")
            ]
        return [each for each in earlier if lately and each.passage is lately[-1].passage]

    def _on_list(self, passage: Passage, span: Span) -> list[_Open]:
        """The candidates, narrowed to the list that the passage names if it holds any."""
        candidates, named = self._candidates(passage), roots(items.list_named(passage, span))
        on_list = [each for each in candidates if items.is_on_list(each.item, named)]
        return on_list if on_list or (named and items.is_vague(passage.words(span))) else candidates

    def _candidates(self, passage: Passage) -> list[_Open]:
        latest = self._open[-_MAX_OPEN:]
        return [each for each in latest if each.passage.may_refer_to(passage)]

    def _same(self, text: str, among: list[_Open]) -> tuple[_Open | None, float]:
        """By how much of each phrase the other holds. Of equals, the latest."""
        said = weighted(text)

        def score(each: _Open) -> float:
            return (covered(each.words, said, None) + covered(said, each.words, None)) / 2

        best = max(_sharing(said, among), key=score, default=None)
        return best, score(best) if best else 0

    def _ended(
        self, text: str, around: str, among: list[_Open], *, by_meaning: bool
    ) -> tuple[_Open | None, float]:
        """As `_same`, but the words `around` count too, since a span can be cut short."""
        said = weighted(text)
        near = {*said, *weighted(around)}

        def score(each: _Open, likeness: Likeness | None = None) -> float:
            of_item = covered(each.words, near, likeness)
            return max((of_item + covered(said, each.words, likeness)) / 2, _IN_SENTENCE * of_item)

        best = max(_sharing(near, among), key=score, default=None)
        if not (by_meaning and among) or (best and score(best) >= _SAME_ITEM):
            return best, score(best) if best else 0
        closest = np.argsort(-self._likeness(text, [each.item.text for each in among]))
        rivals = [*filter(None, [best]), *(among[at] for at in closest[:_RIVALS])]
        best = max(rivals, key=lambda each: score(each, self._likeness))
        return best, score(best, self._likeness)

    def _touch(self, each: _Open, passage: Passage, span: Span) -> None:
        due, sentence = items.due_day(passage, span), passage.sentence(span).strip()
        moved = {"due_on": due, "words": sentence} if due or span.label == "move" else {}
        each.item, each.passage = (
            _with(each.item, passage, doubt="", is_sure=True, **moved),
            passage,
        )
        self._open.remove(each)
        self._open.append(each)

    def _close(self, each: _Open, passage: Passage, status: str) -> None:
        self._open.remove(each)
        self._closed.append(_with(each.item, passage, status=status, closed_on=passage.day))


def _owners(text: str) -> set[str]:
    return {word for word in words(text) if word.endswith("'s") and word not in STOP_WORDS}


def _sharing(said: Iterable[str], among: list[_Open]) -> list[_Open]:
    """Those with a word in common, the latest first."""
    held = set(map(root, said))
    return [each for each in reversed(among) if not held.isdisjoint(each.roots)]


def _are_twins(one: _Open, other: _Open) -> bool:
    shorter, longer = sorted((one.roots, other.roots), key=len)
    if one.item.kind == "event":
        return one.item.due_on == other.item.due_on and shorter <= longer
    return len(shorter) > 2 and shorter <= longer


def _with(item: ListItem, passage: Passage, **changes: object) -> ListItem:
    sources = tuple(dict.fromkeys((*item.sources, passage.event_id)))
    return item.model_copy(update={**changes, "sources": sources})


def _is_past(each: _Open, today: date) -> bool:
    last_day = each.item.due_on or each.passage.day + _UNDATED_EVENT_LASTS
    return each.item.kind == "event" and last_day < today
