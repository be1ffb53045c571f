"""One compaction of a session: score its older turns, choose spans, and rebuild the turns."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from lorewell.context.compression.allocation import allocate, rank
from lorewell.context.compression.budget import BudgetError, TokenCounter, most_that_fits
from lorewell.context.compression.extracts import Extract, Key, intact, refill, survivors
from lorewell.context.compression.extras import shed
from lorewell.context.scoring.background import Listener
from lorewell.context.scoring.worth import Weights, scored
from lorewell.schemas.recall.context import ContextTurn, SessionState


class Limits(NamedTuple):
    budget: int
    fill: float
    """How much to use of the room that the verbatim turns leave."""
    recent: int


def compact(
    state: SessionState, limits: Limits, query: str | None, counter: TokenCounter, weights: Weights
) -> tuple[SessionState, list[Extract]]:
    """The next state, and its segments, each with the turns that it was made from."""
    fixed = verbatim(state.turns, limits.recent)
    needed = counter.size([intact(turn) for turn in state.turns if turn.position in fixed])
    if needed > limits.budget:
        raise BudgetError(needed, limits.budget)
    target = needed + int(limits.fill * (limits.budget - needed))

    listener = Listener(state.background)
    turns = [turn if turn.position in fixed else shed(turn) for turn in state.turns]
    turns = [
        turn
        if turn.position in fixed or turn.clauses is not None
        else scored(turn, following, listener, weights)
        for turn, following in zip_longest(turns, turns[1:])
    ]
    free = [turn for turn in turns if turn.position not in fixed]
    offers = rank(free, state.received, query, counter.count)

    def fits(room: float) -> bool:
        extracts = refill(turns, fixed, allocate(offers, room))
        return counter.size([extract.segment for extract in extracts]) <= target

    room = most_that_fits(fits, target - needed, sum(offer.cost for offer in offers) + 1)
    kept: set[Key] = set() if room is None else allocate(offers, room)
    extracts = refill(turns, fixed, kept)
    changes = {
        "turns": tuple(survivors(turns, fixed, kept)),
        "segments": tuple(extract.segment for extract in extracts),
        "background": listener.background(),
    }
    return state.model_copy(update=changes), extracts


def verbatim(turns: Sequence[ContextTurn], recent: int) -> set[int]:
    """The positions of the turns that stay as they are, each with the rest of its exchange."""
    spoken = [turn for turn in turns if not turn.pinned]
    latest = spoken[max(len(spoken) - recent, 0) :]
    if spoken and awaits_result(turns, spoken[-1].exchange):
        latest.append(spoken[-1])
    exchanges = {turn.exchange for turn in turns if turn.pinned} | {it.exchange for it in latest}
    return {turn.position for turn in turns if turn.exchange in exchanges}


def awaits_result(turns: Sequence[ContextTurn], exchange: int) -> bool:
    members = [turn for turn in turns if turn.exchange == exchange]
    answered = {turn.tool_call_id for turn in members}
    return any(call.id not in answered for turn in members for call in turn.tool_calls)
