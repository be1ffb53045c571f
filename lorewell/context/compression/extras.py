"""What a message holds besides its plain text: pictures, reasoning, a tool call's signature.

Providers need these back, so they go with a turn for as long as it is verbatim.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import regex

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import FACT_FIELDS, MAX_NESTING, Event
from lorewell.schemas.recall.context import ContextTurn, Message

# These are rebuilt, or are meant for Lorewell. An old-style `function_call` loses its result.
_NOT_EXTRA = {*Event.model_fields, "id", "pinned", "name", "tool_call_id", "function_call"}
_NOT_EXTRA -= {*FACT_FIELDS}
# Masking could only damage these.
_OPAQUE = regex.compile(r"(?:^|_)(?:data|id|signature|url)$|^encrypted_")
_PROSE = {"reasoning", "reasoning_content", "thinking", "summary", "text"}

Safe = Callable[[str], str]
"""Makes a text fit to send."""


def extras_of(given: Mapping[str, object], plain: Message, text: str, safe: Safe) -> Message:
    """The fields to lay over `plain` to get the message back. `text` is what its parts say."""
    extras: Message = {}
    # The other fields of an event, or of another library's message, mean nothing to a provider.
    if "role" in given and "user_id" not in given:
        others = {name: value for name, value in given.items() if name not in _NOT_EXTRA}
        extras = {name: _copied(value, safe, name) for name, value in others.items()}
        # OpenAI refuses an empty list of calls.
        if (calls := extras.pop("tool_calls", None)) and isinstance(calls, list):
            extras["tool_calls"] = _with_arguments(calls, plain["tool_calls"])
    content = given.get("content", "")
    if isinstance(content, list | tuple):
        is_wordless = not (text.strip() or given.get("attachments"))
        as_said = is_wordless or plain["content"] == text
        if parts := _parts(content, plain["content"], safe, as_said=as_said):
            extras["content"] = parts
    elif content is None and "tool_calls" in plain and not plain["content"]:
        extras["content"] = None
    return {name: it for name, it in extras.items() if name not in plain or plain[name] != it}


def of_call(turn: ContextTurn) -> Message:
    """The extras that a provider needs with a tool call, even one whose text is shortened."""
    return {name: it for name, it in turn.extras.items() if turn.tool_calls and name != "content"}


def shed(turn: ContextTurn) -> ContextTurn:
    """An older turn as a compaction takes it: without pictures or finished reasoning."""
    kept = of_call(turn)
    if not any(it for name, it in turn.extras.items() if name not in kept):
        return turn
    return turn.model_copy(update={"extras": kept, "is_shed": True})


def prose_in(extras: Message) -> Iterator[str]:
    """The reasoning, which takes room in a prompt as the content does."""
    for name, value in extras.items():
        if name == "content":
            value = [part for part in value or () if not _is_text(part)]
        yield from _prose(value, name)


def _prose(value: object, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _prose(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _prose(inner, key)
    elif isinstance(value, str) and key in _PROSE:
        yield value


def _with_arguments(given: list[Message], plain: list[Message]) -> list[Message]:
    """The calls as they came, with their arguments as masked text."""
    calls = []
    for call, rebuilt in zip(given, plain, strict=True):
        if call.get("custom") and not call.get("function"):
            custom = call["custom"] | {"input": rebuilt["function"]["arguments"]}
            calls.append(call | {"custom": custom})
        else:
            calls.append(call | rebuilt)
    return calls


def _parts(given: Sequence[object], shown: str, safe: Safe, *, as_said: bool) -> list[object]:
    """The parts as they came or, if their text is not shown as it was said, with `shown` first."""
    if as_said and all(map(_is_sendable, given)):
        return [_copied(part, safe) for part in given]
    others = [_copied(part, safe) for part in given if _is_sendable(part) and not _is_text(part)]
    return [{"type": "text", "text": shown}, *others] if others else []


def _is_sendable(part: object) -> bool:
    """Bare strings are not, nor is an `Event`'s picture, of which only the type is left."""
    if not (isinstance(part, Mapping) and "type" in part):
        return False
    return _is_text(part) or bool(part.keys() - {"type", "text"})


def _is_text(part: object) -> bool:
    return not isinstance(part, Mapping) or isinstance(part.get("text"), str)


def _copied(value: object, safe: Safe, key: str = "", depth: int = 0) -> object:
    """A copy that JSON can hold, with its secrets masked."""
    if depth > MAX_NESTING:
        raise InvalidInputError(f"it is nested deeper than {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        return {str(name): _copied(it, safe, str(name), depth + 1) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [_copied(it, safe, key, depth + 1) for it in value]
    if value is None or isinstance(value, int | float):
        return value
    return str(value) if _OPAQUE.search(key) else safe(str(value))
