"""Logs of chat requests, where each request carries the turns of the one before it again."""

from collections.abc import Mapping, Sequence
from itertools import islice, pairwise, takewhile

from lorewell.infra.importers.names import first_of, is_blank
from lorewell.infra.importers.records import Entry, Record, Skip, Skipped

_REQUESTS = ("request", "body", "input")
_REPLIES = ("response", "choices", "completion", "output", "preferredoutput")


def unwrapped(logged: Mapping[str, object]) -> Mapping[str, object]:
    """With the request's keys beside the log's own."""
    if not isinstance(request := first_of(logged, _REQUESTS), dict):
        return logged
    return request | {key: value for key, value in logged.items() if not is_blank(value)}


def reply_in(logged: Mapping[str, object]) -> Sequence[object]:
    return _messages(first_of(logged, _REPLIES))


def _messages(reply: object) -> Sequence[object]:
    match reply:
        case str():
            return [{"role": "assistant", "content": reply}]
        case {"role": _}:
            return [reply]
        case {"choices": inner} | {"output": inner} | {"message": {} as inner}:
            return _messages(inner)
        case [{"message": {} as inner}, *_]:
            return [inner]
        case [{"role": _} | {"type": _}, *_]:
            return reply
    return []


class RequestLog:
    """Tells a list that goes on where an earlier one ended. It holds no text."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._sessions: dict[int, object] = {}
        """By the last turn of each list."""

    def read(
        self, entries: Sequence[Entry], sent: int, whose: str, session: object
    ) -> tuple[list[Entry], object]:
        """The entries with their repeats skipped, and the session that they belong to.

        The first `sent` are the request's. Its last is new, even if it was said before.
        """
        turns = {at: _said(each) for at, each in enumerate(entries) if isinstance(each, Record)}
        # With the turn before it, so that one "yes" is not taken for another.
        marks = [hash((whose, *pair)) for pair in pairwise([None, *turns.values()])]
        if repeated := self._repeated(marks[: sum(at < sent - 1 for at in turns)]):
            session = self._sessions[marks[repeated - 1]]
        if marks:
            self._seen.update(marks)
            self._sessions[marks[-1]] = session
        skipped = set(islice(turns, repeated))
        fresh = [Skipped(Skip.RESENT) if at in skipped else it for at, it in enumerate(entries)]
        return fresh, session

    def _repeated(self, history: Sequence[int]) -> int:
        """How many of its first turns are known, up to the end of an earlier list."""
        # A history that was trimmed lacks the turn before its first.
        known = [*history[:1], *takewhile(self._seen.__contains__, history[1:])]
        return max((n for n, mark in enumerate(known, 1) if mark in self._sessions), default=0)


def _said(turn: Record) -> str:
    fields = dict(turn.fields)
    return f"{fields.get('role')} {fields.get('speaker')} {fields.get('content')}".strip()
