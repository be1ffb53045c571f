"""For the console's Context page: marks the words that compression drops from a conversation."""

import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import regex

from lorewell.context import Compressor
from lorewell.context.compression.budget import BudgetError
from lorewell.schemas.api.console import MaskedConversation, MaskedSpan, MaskedTurn, Page
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.recall.context import Segment

MAX_TURNS = 100
_MAX_CHARS = 100_000
# A word with its leading space and trailing punctuation, so that the matches add up to the turn.
_WORD = regex.compile(r"\G\W*+(\w+(?:['’]\w+)*)(?:\W*$|[^\w\s]*)")
# An extract repeats the fence before each chunk of code, where the turn had it only once.
_FENCE = regex.compile(r"```\w*")


def masked(
    compressor: Compressor, latest: Page[LoggedEvent], budget: int | None, query: str | None
) -> MaskedConversation:
    """Compresses the latest turns, and marks what was dropped.

    The default budget is halfway between the smallest possible and the full size. A budget below
    the smallest is raised to it.
    """
    events = _last_that_fit(latest.items)
    whole = compressor.compress(events, sys.maxsize)
    least = _least_tokens(compressor, events)
    budget = max(least, (least + whole.tokens) // 2 if budget is None else budget)
    short = compressor.compress(events, budget, query)
    speakers = {event.event_id: event.speaker for event in events}

    def spoken(segment: Segment) -> str:
        return segment.text.removeprefix(f"{speakers[segment.sources[0]]}: ")

    said = {turn.sources[0]: spoken(turn) for turn in whole.segments}
    marked = {source: [MaskedSpan(text=text, masked=True)] for source, text in said.items()}
    for segment in short.segments:
        texts = [said[source] for source in segment.sources]
        marked.update(zip(segment.sources, _marked(texts, spoken(segment)), strict=True))
    return MaskedConversation(
        turns=[
            MaskedTurn(role=turn.role, speaker=speakers[source], stretches=marked[source])
            for turn, source in zip(whole.segments, said, strict=True)
        ],
        earlier_turns=latest.total - len(events),
        is_first_cut=bool(events) and events[0].content != latest.items[-len(events)].content,
        result=[segment.text for segment in short.segments],
        budget=budget,
        tokens=short.tokens,
        least_tokens=least,
        whole_tokens=whole.tokens,
    )


def _last_that_fit(events: Sequence[LoggedEvent]) -> list[LoggedEvent]:
    """The latest events, cut to `_MAX_CHARS`: the slider calls often, so each call must be fast."""
    kept, room = [], _MAX_CHARS
    for event in reversed(events):
        if room <= 0:
            break
        kept.append(event.model_copy(update={"content": event.content[:room]}))
        room -= len(event.content)
    return kept[::-1]


def _least_tokens(compressor: Compressor, events: Sequence[LoggedEvent]) -> int:
    try:
        compressor.compress(events, 1)
    except BudgetError as error:
        return error.needed
    return 1


def _marked(texts: Sequence[str], extract: str) -> list[list[MaskedSpan]]:
    """Splits each turn that an extract was made from into kept and masked spans."""
    if list(texts) == [extract]:
        return [[MaskedSpan(text=extract, masked=False)]]
    turns = [_words(text) for text in texts]
    said = [word for turn in turns for word, _ in turn]
    kept = _kept_indexes([word for word, _ in _words(_FENCE.sub("", extract))], said)
    gone = (at not in kept for at in range(len(said)))
    return [
        [
            MaskedSpan(text="".join(written for _, written in run), masked=is_gone)
            for is_gone, run in groupby(turn, key=lambda _: next(gone))
        ]
        for turn in turns
    ]


def _words(text: str) -> list[tuple[str, str]]:
    """Each word as a pair: case-folded for comparison, and as it was written."""
    return [(found[1].casefold(), found[0]) for found in _WORD.finditer(text)] or [(text, text)]


def _kept_indexes(kept: Sequence[str], said: Sequence[str]) -> set[int]:
    """The indexes in `said` of the kept words. An extract never changes their order."""
    places_of = defaultdict(list)
    for at, word in enumerate(said):
        places_of[word].append(at)
    places = [-1]
    for word in kept:
        if (index := bisect_right(places_of[word], places[-1])) < len(places_of[word]):
            places.append(places_of[word][index])
    # A word's first match may be in a masked clause. Prefer the one just before the next kept word.
    for at in range(len(places) - 2, 0, -1):
        if said[places[at + 1] - 1] == said[places[at]]:
            places[at] = places[at + 1] - 1
    return set(places[1:])
