"""A session's `filter` and `rewind`: dropping turns by topic, and bringing them back."""

from collections import defaultdict

from lorewell.context.compression.allocation import query_terms
from lorewell.context.compression.compaction import awaits_result, verbatim
from lorewell.context.compression.extracts import intact
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.recall.context import SessionState


def filtered(state: SessionState, about: str, keep: bool, recent: int) -> SessionState:
    """Returns `state` itself if no turn is dropped. A tool call and its results go together."""
    if not (topic := query_terms(about)):
        raise InvalidInputError("Name the topic in words that carry meaning.")
    said: defaultdict[int, set[str]] = defaultdict(set)
    for turn in state.turns:
        said[turn.exchange] |= query_terms(intact(turn).text)
    fixed = verbatim(state.turns, recent)
    turns = tuple(
        turn
        for turn in state.turns
        if turn.position in fixed or keep != topic.isdisjoint(said[turn.exchange])
    )
    if len(turns) == len(state.turns):
        return state
    return state.model_copy(update={"turns": turns, "segments": tuple(map(intact, turns))})


def rewound(state: SessionState, earlier: SessionState) -> SessionState:
    held = {turn.position for turn in state.turns}
    # A call that awaited results then, and was dropped since, stays out: its results are gone.
    back = [
        turn
        for turn in earlier.turns
        if turn.position in held or not awaits_result(earlier.turns, turn.exchange)
    ]
    shown = earlier.segments if len(back) == len(earlier.turns) else map(intact, back)
    since = [turn for turn in state.turns if turn.position >= earlier.received]
    changes = {"turns": (*back, *since), "segments": (*shown, *map(intact, since))}
    return earlier.model_copy(update={**changes, "received": state.received})
