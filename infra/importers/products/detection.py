"""Detects whether a JSON value is an event or part of an export, and picks its reader."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import cast

from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import field_for, first_of
from lorewell.infra.importers.products.chatgpt import ChatGPTExport, is_chatgpt
from lorewell.infra.importers.products.chatgpt_groups import group_chats_in, read_group_chat
from lorewell.infra.importers.products.claude import ClaudeExport, is_claude
from lorewell.infra.importers.products.claude_code import is_claude_code, read_transcript
from lorewell.infra.importers.products.codex import is_codex, read_rollout
from lorewell.infra.importers.products.langchain import opened
from lorewell.infra.importers.products.logged_requests import unwrapped
from lorewell.infra.importers.products.mem0 import Mem0Export, is_memory
from lorewell.infra.importers.products.message_lists import MessageLists, is_bare_message
from lorewell.infra.importers.products.sharegpt import as_message_list
from lorewell.infra.importers.records import Entry, JsonItem, Record, Skip, Skipped

_MESSAGES = ("messages", "conversation", "input")
_WRAPPERS = ("results", "memories", "conversations")
_ONLY_OF_EVENTS = {"content", "attachments", "signal", "kind", "event_id"}
_TRANSCRIPTS = ((is_claude_code, read_transcript), (is_codex, read_rollout))
_TELLING_WITHIN_LINES = 50


def is_export(value: object) -> bool:
    """Whether it is a conversation or a memory, or holds some."""
    if isinstance(value, list):
        return bool(value) and (is_bare_message(value[0]) or _is_exported_object(value[0]))
    return _is_exported_object(value)


def entries(
    source: str, items: Iterable[JsonItem | Entry], hints: Hints, count: int | None = None
) -> Iterator[Entry]:
    """`count` is mem0's total, where the items come without the page around them."""
    opening = _opening(rest := iter(items))
    for is_line, read in () if hints.columns else _TRANSCRIPTS:
        if any(isinstance(item, JsonItem) and is_line(item.value) for item in opening):
            hints.require_user(source)
            yield from read(chain(opening, rest))
            return
    reader = _Reader(source, hints)
    reader.mem0.expect(count)
    for item in chain(opening, rest):
        if not isinstance(item, JsonItem):
            yield item
            continue
        try:
            yield from reader.read(item)
        except RecursionError:
            yield Record(item.place, item.raw, problem="is nested too deeply")
    yield from reader.chatgpt.instructions()
    yield from reader.mem0.rest()


def _opening(items: Iterator[JsonItem | Entry]) -> list[JsonItem | Entry]:
    """Enough to tell a transcript, which may open with lines of a type that is new to us."""
    opening = []
    for item in items:
        opening.append(item)
        is_typed = (
            isinstance(item, JsonItem) and isinstance(item.value, dict) and "type" in item.value
        )
        if not (is_typed or isinstance(item, Record)) or len(opening) == _TELLING_WITHIN_LINES:
            break
    return opening


class _Reader:
    def __init__(self, source: str, hints: Hints) -> None:
        self._source, self._hints = source, hints
        self._lists = MessageLists()
        self.chatgpt = ChatGPTExport()
        self._claude = ClaudeExport(source)
        self.mem0 = Mem0Export(source, hints)

    def read(self, item: JsonItem) -> Iterator[Entry]:
        place, raw, value = item.place, item.raw, opened(item.value)
        if is_export(value) and not self._hints.columns:
            yield from self._exported(place, value, {})
        elif not isinstance(value, dict):
            yield Record(place, raw, problem="is not a JSON object")
        elif self._hints.takes_messages and is_bare_message(value):
            yield self._lists.loose(place, value)
        else:
            pairs = getattr(value, "pairs", None) or value.items()
            yield Record(place, raw, [(self._hints.renamed(key), inner) for key, inner in pairs])

    def _exported(
        self, place: str, value: object, inherited: Mapping[str, object]
    ) -> Iterator[Entry]:
        if isinstance(value, list) and value and is_bare_message(value[0]):
            yield from self._lists.conversation(place, value, inherited)
        elif isinstance(value, list):
            for number, inner in enumerate(value, 1):
                if is_export(inner):
                    yield from self._exported(f"{place}.{number}", inner, inherited)
                else:
                    yield Record(f"{place}.{number}", inner, problem="is no conversation or memory")
        elif is_chatgpt(value):
            self._hints.require_user(self._source)
            yield from self.chatgpt.conversation(place, value)
        elif is_claude(value):
            self._hints.require_user(self._source)
            yield from self._claude.conversation(place, value)
        elif isinstance(value, dict):
            yield from self._object(place, {**inherited, **as_message_list(unwrapped(value))})

    def _object(self, place: str, value: Mapping[str, object]) -> Iterator[Entry]:
        if is_memory(value):
            yield from self.mem0.memory(place, value)
        elif (chats := group_chats_in(value)) is not None:
            self._hints.require_user(self._source)
            for number, chat in enumerate(chats, 1):
                yield from read_group_chat(self._source, f"{place}.{number}", chat)
        elif (messages := _list_under(value, _MESSAGES)) is not None:
            yield from self._lists.conversation(place, messages, value)
        else:
            if "results" in value:
                self.mem0.expect(value.get("count"))
            inherited = {
                key: it for key, it in value.items() if field_for(key) in ("user_id", "tenant")
            }
            yield from self._exported(place, _list_under(value, _WRAPPERS), inherited)
            if relations := _list_under(value, ["relations"]):
                yield Skipped(Skip.RELATION, len(relations))


def _is_exported_object(value: object) -> bool:
    if not isinstance(value, dict) or not _ONLY_OF_EVENTS.isdisjoint(map(field_for, value)):
        return False
    lists = _list_under(as_message_list(unwrapped(value)), (*_MESSAGES, *_WRAPPERS))
    is_products = is_chatgpt(value) or is_claude(value) or group_chats_in(value) is not None
    holds_some = is_products or lists is not None
    return is_memory(value) or (holds_some and "role" not in map(field_for, value))


def _list_under(value: Mapping[str, object], names: Iterable[str]) -> list[object] | None:
    lists = {key: inner for key, inner in value.items() if isinstance(inner, list)}
    return cast("list[object] | None", first_of(lists, names))
