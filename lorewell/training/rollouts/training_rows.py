"""Picks a group's training rows: the best rollout's moves for SFT, and preference pairs."""

from collections.abc import Iterator
from typing import NamedTuple

from lorewell.schemas.base import digest
from lorewell.schemas.training.rollouts import Group, Move, Rollout
from lorewell.training.rollouts.reward import ANSWER

# Closer rewards than this differ by wording and chance.
_LEAST_MARGIN = 0.05


class Pair(NamedTuple):
    chosen: Move
    rejected: Move


def examples(group: Group) -> list[Move]:
    """The best rollout's valid moves, if it earned at least half of the answer's reward."""
    best, *_ = _ranked(group)
    return list(_valid_moves(best)) if best.reward.answer >= ANSWER / 2 else []


def pairs(group: Group) -> Iterator[Pair]:
    """The best rollout against the worst that was shown the same prompt and chose otherwise.

    Whole rollouts cannot be paired, as a pair has one prompt and no tool's results in its replies.
    """
    best, *rest = _ranked(group)
    worse = [
        {digest(move.prompt): move for move in rollout.moves}
        for rollout in reversed(rest)
        if best.reward.total - rollout.reward.total >= _LEAST_MARGIN
    ]
    for move in _valid_moves(best):
        prompt = digest(move.prompt)
        others = (moves[prompt] for moves in worse if prompt in moves)
        if other := next((it for it in others if _differ(move, it)), None):
            yield Pair(move, other)


def _ranked(group: Group) -> list[Rollout]:
    return sorted(group.rollouts, key=lambda rollout: -rollout.reward.total)


def _valid_moves(rollout: Rollout) -> Iterator[Move]:
    for move in rollout.moves:
        if not move.refused and (move.reply["content"].strip() or "tool_calls" in move.reply):
            yield move


def _differ(one: Move, other: Move) -> bool:
    """Whether two moves differ in what is rewarded: their tool calls, or the final answer."""
    if one.stage == "question":
        return one.reply != other.reply
    return one.reply.get("tool_calls") != other.reply.get("tool_calls")
