"""Follows what someone likes and dislikes. Their last word on each thing holds."""

from collections.abc import Iterable
from typing import Literal, cast

import regex

from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import TASTES
from lorewell.schemas.memory.tracking import Span, Taste

_CLEAR, _MAX_NAME = 0.6, 70
_NAME = regex.compile(
    r"(?<=[\p{Ll},] )(?!I\b)\p{Lu}[\w.]*(?: (?:(?:of|the|in|on|a|to|with|for) )*(?!I\b)\p{Lu}\w*)+"
)
# "Jazz" and "jazz music" are one thing.
_SORTS = regex.compile(
    r"(?i)\b(?:movie|film|book|novel|music|song|album|genre|style|work|climate|topic|era)s?\b"
)


def tastes_of(passages: Iterable[Passage]) -> list[Taste]:
    """The passages come in the order in which they were said, and so do the tastes."""
    held: dict[tuple[str | None, frozenset[str]], Taste] = {}
    for passage in passages:
        for span in _whole_names(passage):
            thing = passage.words(span).strip("*_").removesuffix("'s")
            if not (named := roots(_SORTS.sub("", thing))):
                continue
            earlier = held.pop((passage.episode.speaker, named), None)
            held[passage.episode.speaker, named] = Taste(
                thing=thing,
                stance=cast(Literal["like", "dislike", "tired"], span.label),
                day=passage.day,
                words=passage.sentence(span).strip(),
                speaker=passage.episode.speaker,
                sources=(*(earlier.sources if earlier else ()), passage.event_id),
            )
    return list(held.values())


def _whole_names(passage: Passage) -> list[Span]:
    """A span that lies within a title or a name stands for all of it."""
    names = [*passage.quoted, *(found.span() for found in _NAME.finditer(passage.text))]
    whole: dict[int, Span] = {}
    for span in passage.joined(passage.spans(*TASTES, above=_CLEAR)):
        around = ((a, b) for a, b in names if a <= span.start and span.end <= b <= a + _MAX_NAME)
        start, end = next(around, (span.start, span.end))
        whole.setdefault(start, span.model_copy(update={"start": start, "end": end}))
    return list(whole.values())
