"""Finds the stretches of talk that are about a document, and which document each one means."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from lorewell.core.language.text import words
from lorewell.core.tracking.drafts import Draft
from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import EDITS, ITEMS, OPENINGS

# A new document may be called much like an old one, so it takes a closer fit than a return does.
_FIT_TO_START, _FIT_TO_RESUME, _HOLDS = 0.97, 0.6, 0.75
_SHORT_TITLE = 3
_NAMING_TURNS = 3
_MAX_ASIDES = 2
"""After more turns than this in a row about something else, the talk has left the document."""
_SUBSTANTIAL_ROOTS, _FEW_ROOTS = 10, 4
_MAX_DOCUMENTS = 200
"""Only this many of the latest can be resumed, which bounds the work for a turn."""


@dataclass
class _Stretch:
    passages: list[Passage] = field(default_factory=list)
    """The user's turns about the document, and the assistant's replies to them."""

    @property
    def said(self) -> list[Passage]:
        return [each for each in self.passages if each.episode.role == "user"]

    @property
    def kind(self) -> str:
        return next((it.words(span) for it in self.said for span in it.spans(*OPENINGS)), "")

    @property
    def title(self) -> str:
        titles = (title for each in self.said[:_NAMING_TURNS] for title in _titles(each))
        return max(titles, key=len, default="")

    @property
    def cuts(self) -> list[str]:
        return [cut for each in self.said for cut in each.contents("cut")]

    @property
    def is_return(self) -> bool:
        first = self.said[0]
        return bool(first.spans("resume") or (self.cuts and not first.spans("start")))

    def is_left_by(self, passage: Passage) -> bool:
        """Whether the turn opens another document, and is not content that merely names one."""
        if not passage.spans(*OPENINGS) or (passage.spans(*EDITS) and not passage.quotations):
            return False
        if not any(each.spans(*EDITS) for each in self.said):
            return False
        kinds = roots(" ".join(map(passage.words, passage.spans(*OPENINGS))))
        names = roots(self.title)
        is_other = any(len(roots(it) - names) > len(roots(it)) / 2 for it in _titles(passage))
        return not kinds & roots(self.kind) or (is_other and bool(names))


class Documents:
    def __init__(self, passages: Iterable[Passage]) -> None:
        """All the passages of the conversations that speak of a document, in the order said."""
        self.drafts: list[Draft] = []
        sessions: dict[int, list[Passage]] = {}
        for passage in passages:
            sessions.setdefault(passage.session, []).append(passage)
        stretches = [stretch for each in sessions.values() for stretch in _stretches(each)]
        for stretch in sorted(stretches, key=lambda it: it.passages[0].episode.last_confirmed):
            if draft := self._meant(stretch) or self._begun(stretch):
                _apply(draft, stretch)
                if draft.has_content and draft not in self.drafts:
                    self.drafts.append(draft)

    def named_in(self, question: Passage) -> Draft | None:
        return self._meant(_Stretch([question]), _HOLDS)

    def _meant(self, stretch: _Stretch, fit_to_start: float = _FIT_TO_START) -> Draft | None:
        """By its title, or else by the words that are to be cut, or else the last of its kind."""
        latest = sorted(self.drafts[-_MAX_DOCUMENTS:], key=lambda it: it.revised_on)[::-1]
        alike = [draft for draft in latest if roots(stretch.kind) & draft.kinds]
        title = stretch.title
        # A word or two, such as "Lisbon", names a document only in a return to its kind.
        is_long = len(roots(title)) > _SHORT_TITLE
        needed = _FIT_TO_RESUME if stretch.is_return else fit_to_start
        named = latest if is_long else alike
        fits = {it: it.fit(title) for it in named if title and (is_long or needed < _FIT_TO_START)}
        if fits and max(fits.values()) >= needed:
            return max(fits, key=lambda draft: (fits[draft], draft in alike))
        if not stretch.is_return:
            return None
        cuts = stretch.cuts
        holding = (it for it in latest if any(it.find(cut)[1].score >= _HOLDS for cut in cuts))
        return next(holding, None) or (alike[0] if alike and not is_long else None)

    def _begun(self, stretch: _Stretch) -> Draft | None:
        said, day = stretch.said, stretch.passages[0].day
        if not stretch.kind and sum(bool(each.spans("part")) for each in said) < 2:
            return None
        return Draft(day, day, [stretch.title, *(each.text for each in said[:_NAMING_TURNS])])


def _stretches(session: Sequence[Passage]) -> Iterator[_Stretch]:
    """A statement between two turns about a document belongs to it too."""
    stretch, asides = _Stretch(), list[Passage]()
    for passage in session:
        if passage.episode.role != "user":
            # After "make it shorter", which has no tag, comes the new draft.
            if stretch.passages and len(asides) <= 1:
                stretch.passages.append(passage)
            continue
        if stretch.passages and (len(asides) > _MAX_ASIDES or stretch.is_left_by(passage)):
            yield stretch
            stretch = _Stretch()
        is_tagged = passage.spans(*OPENINGS, *EDITS, "title")
        # A figure that is changed looks just like a corrected expense.
        goes_on = passage.spans(*EDITS, "fix", above=0) or _states(passage, _SUBSTANTIAL_ROOTS)
        if is_tagged or (stretch.passages and not asides and goes_on):
            between = [each for each in asides if stretch.passages and _states(each, _FEW_ROOTS)]
            stretch.passages += [*between, passage]
            asides = []
        else:
            asides.append(passage)
    if stretch.passages:
        yield stretch


def _apply(draft: Draft, stretch: _Stretch) -> None:
    draft.called.update(it.words(span) for it in stretch.said for span in it.spans(*OPENINGS))
    # The words by which it is called back are a better title than those picked from its start.
    if draft.fit(stretch.title) >= _HOLDS and (stretch.is_return or not draft.title):
        is_long = len(roots(stretch.title)) >= _SHORT_TITLE
        draft.title = stretch.title if is_long else max(stretch.title, draft.title, key=len)
    for role, turn in groupby(stretch.passages, lambda each: each.episode.role):
        passages = list(turn)
        draft.sources |= dict.fromkeys(each.event_id for each in passages)
        if role == "user":
            for passage in passages:
                draft.revise(passage)
        else:
            for _, reply in groupby(passages, lambda each: each.event_id):
                draft.take([each.text for each in reply])
    draft.revised_on = stretch.passages[-1].day


def _titles(passage: Passage) -> list[str]:
    """Long quoted words are a title in a turn that opens a document, however they were tagged."""
    titled = passage.contents("title")
    if passage.spans(*OPENINGS) and not passage.spans("part"):
        titled += [each for each in passage.quotations if len(roots(each)) > 2]
    elif any(roots(passage.words(span)) & roots("title") for span in passage.spans("part")):
        titled += passage.contents("put")
    if len(spans := passage.spans("title")) > 1:
        titled.append(passage.text[spans[0].start : spans[-1].end])
    return titled


def _states(passage: Passage, least_roots: int) -> bool:
    is_personal = not {"i", "i'm", "i've", "my"}.isdisjoint(words(passage.text))
    if is_personal or passage.text.endswith("?") or passage.spans(*ITEMS, "spent"):
        return False
    return len(roots(passage.text)) >= least_roots or bool(passage.spans("part"))
