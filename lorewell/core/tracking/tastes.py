"""Follows what someone likes and dislikes. Their last word on each thing holds."""

from collections.abc import Iterable
from typing import Literal, cast

from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import TASTES
from lorewell.schemas.memory.tracking import Taste

# "Jazz" and "jazz music" are one thing.
_SORTS = roots("movie film book novel music song album genre style work story climate topic era")


def tastes_of(passages: Iterable[Passage]) -> list[Taste]:
    """The passages come in the order in which they were said, and so do the tastes."""
    held: dict[tuple[str | None, frozenset[str]], Taste] = {}
    for passage in passages:
        for span in passage.joined(passage.spans(*TASTES)):
            thing = passage.words(span).strip("*_")
            if not (named := roots(thing) - _SORTS):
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
