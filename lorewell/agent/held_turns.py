"""Keeps the last turns of conversations that a provider holds, and a product does not resend."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from lorewell.context.briefing import words_of
from lorewell.schemas.events.event import Scope
from lorewell.schemas.recall.context import Message

_MAX_CONVERSATIONS = 2_000
_MAX_TURNS = 12
_MAX_CHARS = 4_000


class Earlier(NamedTuple):
    turns: tuple[Message, ...] = ()
    asked_id: object = None
    """The event of the user's last turn, which an answer after a tool's result replies to."""


class HeldTurns:
    """They only sharpen a recall. No event's id depends on them, as another process has none."""

    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[Scope, str | None], Earlier] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, scope: Scope, name: str | None) -> Earlier:
        """`name` is the id of a response or of a conversation."""
        with self._lock:
            return self._latest.get((scope, name), Earlier())

    def put(self, scope: Scope, name: str, messages: Sequence[Message], asked_id: object) -> None:
        turns = [
            {"role": message["role"], "content": text[:_MAX_CHARS]}
            for message in messages
            if message["role"] in ("user", "assistant") and (text := words_of(message))
        ]
        with self._lock:
            self._latest[scope, name] = Earlier(tuple(turns[-_MAX_TURNS:]), asked_id)
            self._latest.move_to_end((scope, name))
            if len(self._latest) > _MAX_CONVERSATIONS:
                self._latest.popitem(last=False)
