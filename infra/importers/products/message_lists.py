"""Reads OpenAI-style message lists into events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lorewell.infra.importers.names import (
    TIMES,
    field_for,
    first_of,
    is_blank,
    plain_name,
    role_for,
)
from lorewell.infra.importers.products.langchain import opened
from lorewell.infra.importers.products.logged_requests import RequestLog, reply_in
from lorewell.infra.importers.products.mem0 import is_memory
from lorewell.infra.importers.records import Entry, Record, Skip, Skipped
from lorewell.schemas.base import digest
from lorewell.schemas.events.roles import implied_role

_USERS = ("userid", "user", "safetyidentifier")
_SESSIONS = ("sessionid", "conversationid", "threadid", "chatid")
_CONTENTS = ("content", "parts", "text", "message", "refusal")
_SHARED = {"tenant", "agent_id", "space", "project", "metadata"}
_REASONING = {"reasoning", "thinking", "redacted_thinking"}
_SKIPPED_ROLES = {
    "system": Skip.SYSTEM,
    "developer": Skip.SYSTEM,
    "tool": Skip.TOOL,
    "function": Skip.TOOL,
}


def is_bare_message(value: object) -> bool:
    """A message with none of the fields that only an event has."""
    if not isinstance(value := opened(value), dict):
        return False
    fields = set(map(field_for, value)) - {None, "metadata"}
    if value.get("remember") is True or ("content" not in fields and is_memory(value)):
        return False
    return fields <= {"role", "content"} and bool(
        "role" in fields or _skip_by_type(value) or ("content" in fields and implied_role(value))
    )


class MessageLists:
    """Reads one file's message lists in order, and messages that are not in a list."""

    def __init__(self) -> None:
        self._requests = RequestLog()
        self._threads: dict[str, _Thread] = {}
        self._askers: dict[str, object] = {}
        """The last user of each session. A reply that names no user belongs to them."""

    def conversation(
        self, place: str, messages: Sequence[object], beside: Mapping[str, object]
    ) -> Iterator[Entry]:
        """`beside` holds the keys next to the list: its user, id, time or reply."""
        session = first_of(beside, [*_SESSIONS, "id"])
        thread = _Thread(beside, session)
        is_answered = bool(messages) and _role(messages[-1]) == "assistant"
        said = enumerate(messages if is_answered else [*messages, *reply_in(beside)], 1)
        entries = [thread.read(f"{place}, message {at}", each) for at, each in said]
        # If a model is named, "id" may be the id of one request and not of the conversation.
        named = first_of(beside, _SESSIONS) if first_of(beside, ["model"]) else session
        whose = digest(first_of(beside, ["tenant"]), _user(beside), named)
        # With neither an id nor a time, nothing else would tell one conversation from the next.
        if session is None and thread.time is None:
            session = thread.mark
        entries, session = self._requests.read(entries, len(messages), whose, session)
        for entry in entries:
            if isinstance(entry, Record) and not entry.has("session_id"):
                entry = replace(entry, fields=[*entry.fields, ("session_id", session)])
            yield entry

    def loose(self, place: str, message: Mapping[str, object]) -> Entry:
        user, session = _user(message), first_of(message, _SESSIONS)
        if user is None and _role(message) != "user":
            user = self._askers.get(str(session))
        self._askers[str(session)] = user
        if (key := digest(user, session)) not in self._threads:
            self._threads[key] = _Thread({"user": user}, session)
        return self._threads[key].read(place, {**message, "session_id": session})


class _Thread:
    """Reads one conversation's messages, in order."""

    def __init__(self, beside: Mapping[str, object], session: object) -> None:
        shared = {field: it for key, it in beside.items() if (field := field_for(key)) in _SHARED}
        self._shared = {**shared, "user_id": _user(beside), "title": first_of(beside, ["title"])}
        self.time, self._delay = first_of(beside, TIMES), 0
        self.mark = digest(session)
        """A hash of the conversation so far. Adding turns does not change the earlier hashes."""

    def read(self, place: str, message: object) -> Entry:
        if not isinstance(message := opened(message), dict):
            return Record(place, message, problem="is not a JSON object")
        role = _role(message)
        if reason := _skip_by_type(message) or _SKIPPED_ROLES.get(str(role)):
            return Skipped(reason)
        if role is None:
            return Record(place, message, problem="is a message with no role")
        content = first_of(message, _CONTENTS)
        if is_blank(text := _text(content)):
            return _without_text(place, message, content)
        own_time = first_of(message, TIMES)
        self.time, self._delay = (own_time, 0) if own_time else (self.time, self._delay + 1)
        speaker = first_of(message, ["speaker", "name"] if role == "user" else ["speaker"])
        self.mark = digest(self.mark, role, speaker, text)
        # An event with a time gets its id from that, however the time is spelled.
        fields = {"event_id": None if self.time else self.mark, **self._shared}
        fields |= {
            field_for(key) or key: it
            for key, it in message.items()
            if not (is_blank(it) or (plain_name(key) in _CONTENTS and it == content))
        }
        fields |= {"role": role, "speaker": speaker, "content": text, "occurred_at": self.time}
        return Record.of(place, fields, delay=self._delay)


def _role(message: object) -> object:
    if not isinstance(message := opened(message), dict):
        return None
    return role_for(first_of(message, ["role"])) or implied_role(message)


def _user(given: Mapping[str, object]) -> object:
    """The user id, from OpenAI's "user" field or from a user object in an app's log."""
    user = first_of(given, _USERS)
    return first_of(user, ["id"]) if isinstance(user, dict) else user


def _skip_by_type(message: Mapping[str, object]) -> Skip | None:
    """The reason to skip a message or a content part whose type is reasoning or a tool call."""
    kind = str(message.get("type"))
    if kind in _REASONING:
        return Skip.REASONING
    is_tool = kind.startswith("tool") or kind.endswith(("_call", "_call_output"))
    return Skip.TOOL if is_tool else None


def _text(content: object) -> object:
    """The text of a message's content. Unknown forms are left for validation to refuse."""
    if isinstance(content, dict) and "text" in content:
        content = [content]
    if not isinstance(content, list):
        return content
    spoken = (part for part in content if not (isinstance(part, dict) and _skip_by_type(part)))
    texts = (first_of(part, ["text"]) if isinstance(part, dict) else part for part in spoken)
    plain = (text.get("value") if isinstance(text, dict) else text for text in texts)
    return "\n".join(str(text) for text in plain if text)


def _without_text(place: str, message: Mapping[str, object], content: object) -> Entry:
    if first_of(message, ["toolcalls", "functioncall"]):
        return Skipped(Skip.TOOL)
    if set(_CONTENTS).isdisjoint(map(plain_name, message)):
        return Record(place, message, problem='is a message with no "content"')
    parts = [it for it in content if isinstance(it, dict)] if isinstance(content, list) else []
    reasons = (_skip_by_type(part) or Skip.MEDIA for part in parts if "text" not in part)
    return Skipped(next(reasons, Skip.EMPTY))
