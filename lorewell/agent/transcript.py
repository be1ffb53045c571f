"""Turns a chat call's new messages into events. A product resends its history with each call."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence
from datetime import datetime, timedelta

from lorewell.context.briefing import words_of
from lorewell.schemas.base import digest
from lorewell.schemas.recall.context import Message

Fields = dict[str, object]

_USERS_TRACKED = 10_000
_OPENINGS_TRACKED = 100


class Openings:
    """Tells a retry of a user's latest call from opening words that are said again."""

    def __init__(self) -> None:
        self._by_user: OrderedDict[str, tuple[str, Counter[str]]] = OrderedDict()
        self._lock = threading.Lock()

    def repeats(self, user: str, call: str, *, opens: bool) -> int:
        """How often this opening came before, with other calls in between."""
        with self._lock:
            latest, counts = self._by_user.pop(user, ("", Counter()))
            if opens and call != latest:
                counts[call] = counts.pop(call, 0) + 1
            if len(counts) > _OPENINGS_TRACKED:
                del counts[next(iter(counts))]
            self._by_user[user] = call, counts
            if len(self._by_user) > _USERS_TRACKED:
                self._by_user.popitem(last=False)
            return max(counts[call] - 1, 0)


class Transcript:
    """Derives each event's id from the conversation so far, so that a retried call adds nothing.

    System messages are left out of the id, as they often hold the time. Where the provider holds
    the earlier turns, `after` stands for them, and `reply_to` is the user's last event there.
    """

    def __init__(
        self,
        messages: Sequence[Message],
        common: Fields,
        now: datetime,
        openings: Openings,
        after: str | None = None,
        reply_to: object = None,
    ) -> None:
        self.asked: list[Fields] = []
        """The user's turns since the last answer. Earlier calls have sent those before it."""
        self._common = common
        self._so_far = digest(sorted(common.items()))
        # Conversations often open alike. With no session id, the hour tells them from a retry.
        self._hour = None if "session_id" in common or after else f"{now:%Y-%m-%d %H}"
        self.reply_to = reply_to
        turns = [it for it in messages if it["role"] in ("user", "assistant")]
        call = digest(self._hour, [words_of(turn) for turn in turns])
        opens = not after and all(turn["role"] == "user" for turn in turns)
        repeats = openings.repeats(self._so_far, digest(call, after), opens=opens)
        if mark := after or repeats:
            self._so_far = digest(self._so_far, mark)
        for at, turn in enumerate(turns):
            text = words_of(turn)
            if turn["role"] == "assistant":
                self.asked = []
            elif text:
                said_at = now - timedelta(microseconds=len(turns) - at)
                self.asked.append(self._event("user", text, said_at))
                self.reply_to = self.asked[-1]["event_id"]
            self._so_far = digest(self._so_far, turn["role"], text, length=32)

    def answer(self, text: str, recall_id: str | None, now: datetime) -> Fields:
        links = {"reply_to": self.reply_to, "recall_id": recall_id}
        return self._event("assistant", text, now) | links

    def _event(self, role: str, text: str, at: datetime) -> Fields:
        event_id = digest(self._so_far, self._hour, role, text, length=32)
        own = {"event_id": event_id, "role": role, "content": text, "occurred_at": at.isoformat()}
        return self._common | own
