"""Reads logs of chat requests, skipping the turns that each request sends again."""

from collections.abc import Mapping, Sequence
from itertools import islice, pairwise, takewhile

from lorewell.infra.importers.names import first_of, is_blank
from lorewell.infra.importers.records import Entry, Record, Skip, Skipped

_REQUESTS = ("request", "body", "input")
_REPLIES = ("response", "choices", "completion", "output", "preferredoutput")


def unwrapped(logged: Mapping[str, object]) -> Mapping[str, object]:
    """The log entry, with the keys of its nested request moved to the top level."""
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
    """Detects a message list that continues an earlier one. It keeps hashes, not text."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._sessions: dict[int, object] = {}
        """The session of each list, by the hash of its last turn."""

    def read(
        self, entries: Sequence[Entry], sent: int, whose: str, session: object
    ) -> tuple[list[Entry], object]:
        """The entries with their repeats skipped, and the session that they belong to.

        The first `sent` entries are the request's, and the last of those always counts as new.
        """
        turns = {at: _said(each) for at, each in enumerate(entries) if isinstance(each, Record)}
        # Each turn is hashed with the one before it, so that one "yes" is not taken for another.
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
