"""Reads a Codex rollout, in any of its three layouts.

Today each line wraps a `payload` and has a time. Before that, a header was followed by bare items.
The first releases wrote one document, with a `session` and its `items`.
"""

import re
from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from lorewell.infra.directories import project_of
from lorewell.infra.importers.products.codex_forks import Fork
from lorewell.infra.importers.products.coding_agents import typed
from lorewell.infra.importers.products.exported import Exported, misfit, turn
from lorewell.infra.importers.records import Entry, JsonItem, Skip, Skipped

_HEADER_KEYS = {"id", "timestamp", "instructions", "git", "cwd", "model_provider"}
_INSERTED = (
    "# AGENTS.md instructions",
    "Another language model started to solve this problem",
    "You were originally given instructions from a user",
    "PLEASE IMPLEMENT THIS PLAN:",
    "A previous agent produced the plan below",
    "Warning: apply_patch was requested",
    "Warning: The maximum number of unified exec",
)
# An editor puts its open files and the selection above this heading.
_REQUEST = re.compile(r"(?m)^## My request(?: for Codex)?:")
_DIRECTORY = re.compile(r"(?s)\s*<environment_context>.*?(?:<cwd>|working directory: )([^<\n]+)")


class _Session(Exported):
    id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    source: object = None
    forked_from_id: str | None = None

    @property
    def is_subagent(self) -> bool:
        return isinstance(self.source, dict) and "subagent" in self.source


class _Part(Exported):
    text: str | None = None


class _Message(Exported):
    role: str
    content: str | tuple[_Part, ...]

    @property
    def texts(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        return [part.text for part in self.content if part.text is not None]


def is_codex(line: object) -> bool:
    match line:
        case {"type": "session_meta" | "response_item", "payload": dict()}:
            return True
        case {"session": {"id": _, "timestamp": _}, "items": list()}:
            return True
    return _is_header(line)


def read_rollout(lines: Iterable[JsonItem | Entry]) -> Iterator[Entry]:
    rollout = _Rollout()
    for line in lines:
        for item in _unpacked(line):
            if not isinstance(item, JsonItem):
                yield item
                continue
            try:
                yield rollout.read(item.place, item.value)
            except ValidationError as error:
                yield misfit(item.place, item.raw, "a line as Codex writes it", error)


def _is_header(line: object) -> bool:
    return isinstance(line, dict) and {"id", "timestamp"} < line.keys() <= _HEADER_KEYS


def _unpacked(line: JsonItem | Entry) -> Iterator[JsonItem | Entry]:
    match line:
        case JsonItem(place, _, {"session": session, "items": list(items)}):
            yield JsonItem(place, session, {"type": "session_meta", "payload": session})
            yield from (JsonItem(f"{place}.{at}", it, it) for at, it in enumerate(items, 1))
        case JsonItem(place, raw, header) if _is_header(header):
            yield JsonItem(place, raw, {"type": "session_meta", "payload": header})
        case _:
            yield line


class _Rollout:
    def __init__(self) -> None:
        self._session = _Session()
        self._directory: str | None = None
        self._is_opening = False
        self._fork: Fork | None = None
        self._delay = 0

    def read(self, place: str, line: object) -> Entry:
        was_opening, self._is_opening = self._is_opening, False
        match line:
            case _ if self._fork and self._fork.is_copy(line):
                return Skipped(Skip.FORKED)
            case {"type": "session_meta", "payload": header}:
                self._is_opening = True
                # A subagent's header may be followed by its parent's.
                if not was_opening:
                    self._open(_Session.model_validate(header))
            case {"type": "turn_context", "payload": {"cwd": str(directory)}}:
                self._directory = self._directory or directory
            case {"type": "response_item", "payload": item, **beside}:
                return self._item(place, item, beside.get("timestamp"))
            case {"type": "compacted"}:
                return Skipped(Skip.INSERTED)
            case {"payload": _} | {"record_type": _}:
                pass  # Among these are events for the screen, which repeat each message.
            case _:
                return self._item(place, line, None)
        return Skipped(Skip.BOOKKEEPING)

    def _open(self, session: _Session) -> None:
        # A session's header can be written again later, with no copy after it.
        if session.id != self._session.id:
            self._fork = Fork(session.id) if session.forked_from_id else None
        self._session, self._directory, self._delay = session, session.cwd, 0

    def _item(self, place: str, item: object, time: object) -> Entry:
        match item:
            case _ if self._session.is_subagent:
                return Skipped(Skip.SUBAGENT)
            case {"type": "message"} | {"role": _}:
                return self._message(place, _Message.model_validate(item), time)
            case {"type": "reasoning"}:
                return Skipped(Skip.REASONING)
            case {"type": str(kind)} if kind.endswith(("_call", "_output")):
                return Skipped(Skip.TOOL)
        return Skipped(Skip.BOOKKEEPING)

    def _message(self, place: str, message: _Message, time: object) -> Entry:
        if message.role not in ("user", "assistant"):
            return Skipped(Skip.SYSTEM)
        for told in filter(None, map(_DIRECTORY.match, message.texts)):
            self._directory = self._directory or told[1].strip()
        texts = map(_typed if message.role == "user" else str.strip, message.texts)
        if not (text := "\n".join(filter(None, texts))):
            if not isinstance(message.content, str) and len(message.texts) < len(message.content):
                return Skipped(Skip.MEDIA)
            return Skipped(Skip.INSERTED if "".join(message.texts).strip() else Skip.EMPTY)
        self._delay += not time
        return turn(
            "codex",
            place,
            None,
            text,
            delay=0 if time else self._delay,
            role=message.role,
            session_id=self._session.id,
            occurred_at=time or self._session.timestamp,
            project=project_of(self._directory),
        )


def _typed(text: str) -> str:
    text = typed(text)
    return "" if text.startswith(_INSERTED) else _REQUEST.split(text)[-1].strip()
