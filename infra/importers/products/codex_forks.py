"""Finds where a forked Codex session's copy of its parent ends.

Codex forks a session when asked to, and when an earlier prompt is edited. It dates the copied lines
at the fork, so what was said long ago would override all that was said since.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.importers.times import read_time

# A UUID of version 7 opens with its time, in digits that sort as text.
_MINTED = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
# Older turns have no such id. The copy is written in one burst, so a pause ends it too.
_PAUSE = timedelta(milliseconds=250)


class Fork:
    """Takes the lines after the fork's header, in order."""

    def __init__(self, session_id: str | None) -> None:
        self._made = _minted(session_id)
        self._is_copying = True
        self._written: datetime | None = None

    def is_copy(self, line: object) -> bool:
        if self._is_copying:
            turn = _minted(_turn_id(line))
            is_new_turn = self._made and turn and turn >= self._made
            self._is_copying = not (is_new_turn or self._has_paused(line))
        return self._is_copying

    def _has_paused(self, line: object) -> bool:
        before = self._written
        if isinstance(line, dict):
            with suppress(BrokenRowError):
                self._written = read_time(line.get("timestamp"), None)
        return bool(before and self._written and self._written - before > _PAUSE)


def _turn_id(line: object) -> str | None:
    match line:
        case {"payload": {"turn_id": str(turn_id)}}:
            return turn_id
    return None


def _minted(uuid: str | None) -> str | None:
    return found[0] if (found := _MINTED.match(uuid or "")) else None
