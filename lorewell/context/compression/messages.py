"""From events and OpenAI-style messages to turns, with each tool result tied to its call."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Literal

import regex
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from lorewell.context.compression.extracts import intact
from lorewell.context.compression.extras import extras_of
from lorewell.core.ingest.episodes import captions
from lorewell.core.ingest.secret_answers import mask_answer
from lorewell.core.ingest.secrets import mask
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, explain
from lorewell.schemas.events.event import MAX_EVENT_CHARS, Attachment, Name, Role
from lorewell.schemas.events.roles import implied_role
from lorewell.schemas.recall.context import ContextTurn, ToolCall

Given = Mapping[str, object] | BaseModel
"""An event or a message, as a dict or as a model, such as the `openai` package returns."""

# Surrogates and NUL, which JSON encoders and databases refuse. All other characters are kept.
_UNSENDABLE = regex.compile(r"[\p{Cs}\x00]")
# An `Event` has no such fields, and carries them in its metadata.
_IN_METADATA = ("pinned", "tool_calls", "tool_call_id")


class _Function(Frozen):
    name: Name
    arguments: str | dict[str, object] = Field(
        "", validation_alias=AliasChoices("arguments", "input")
    )


class _Call(Frozen):
    id: Name
    function: _Function = Field(validation_alias=AliasChoices("function", "custom"))


class _Fields(Frozen):
    """The fields of an event and of a message, together."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Literal["message", "outcome", "feedback"] = "message"
    event_id: Name | None = Field(None, validation_alias=AliasChoices("event_id", "id"))
    role: Role = "user"
    content: str = ""
    attachments: tuple[Attachment, ...] = ()
    pinned: bool = False
    speaker: Name | None = None
    name: Name | None = None
    session_id: Name | None = None
    occurred_at: datetime | None = None
    tool_calls: tuple[_Call, ...] = ()
    tool_call_id: Name | None = None


def admit(
    given: Iterable[Given], held: Sequence[ContextTurn], first: int, *, mask_secrets: bool
) -> tuple[list[ContextTurn], int]:
    """The turns that say something, and how many events were read. Positions start at `first`."""
    callers = {call.id: turn.position for turn in held for call in turn.tool_calls}
    previous = held[-1] if held else None
    turns, read = [], 0
    for read, item in enumerate(given, start=1):
        try:
            fields = _mapping(item)
            turn = _turn(_parse(fields), first + read - 1, mask_secrets)
        except (ValidationError, InvalidInputError) as error:
            why = explain(error) if isinstance(error, ValidationError) else error
            raise InvalidInputError(f"Item {read} cannot be compressed: {why}.") from None
        if turn is None:
            continue
        if turn.role == "tool":
            turn = _tied(turn, callers, previous)
        elif mask_secrets and previous and (previous.role, turn.role) == ("assistant", "user"):
            turn = turn.model_copy(
                update={"text": mask_answer(previous.text or "", turn.text or "")}
            )
        callers.update((call.id, turn.position) for call in turn.tool_calls)
        turns.append(previous := _with_extras(turn, fields, mask_secrets))
    return turns, read


def _mapping(item: object) -> Mapping[str, object]:
    if isinstance(item, BaseModel):
        # As the `openai` package would send it, but a role may be a model's default.
        sent = item.model_dump(exclude_unset=True, exclude=getattr(item, "__api_exclude__", None))
        return item.model_dump(include={"role", "type", "kind"}) | sent
    if not isinstance(item, Mapping):
        raise InvalidInputError(f"an event or a message is an object, not {type(item).__name__}")
    return item


def _parse(item: Mapping[str, object]) -> _Fields:
    metadata = item.get("metadata")
    extras = metadata if isinstance(metadata, Mapping) else {}
    fields = {name: extras[name] for name in _IN_METADATA if _is_meant(name, extras, item)}
    fields |= {name: value for name, value in item.items() if value is not None}
    if fields.keys().isdisjoint({"content", "role", "attachments", "kind"}):
        raise InvalidInputError("content is required")
    if "role" not in fields and (role := implied_role(fields)):
        fields["role"] = role
    if fields.get("role") == "function":  # The older name of a tool's result.
        fields["role"] = "tool"
    content = fields.get("content", fields.get("refusal", ""))
    fields["content"] = text = _text(content)
    parsed = _Fields.model_validate(fields)
    if parsed.role != "user" or text.strip() or any(captions(parsed.attachments)):
        return parsed
    # Without its turn, a prompt would end with the assistant's words.
    return parsed.model_copy(update={"content": _placeholder(content, parsed.attachments)})


def _is_meant(name: str, metadata: Mapping[str, object], item: Mapping[str, object]) -> bool:
    """Whether a metadata field has our meaning: a product may use the name for something else."""
    if name not in metadata or (name == "tool_calls" and item.get("role") != "assistant"):
        return False
    try:
        _Fields.model_validate({name: metadata[name]})
    except ValidationError:
        return False
    return True


def _placeholder(content: object, attachments: Sequence[Attachment]) -> str:
    parts = content if isinstance(content, list | tuple) else ()
    types = [str(part.get("type", "text")) for part in parts if isinstance(part, Mapping)]
    types += [attachment.type for attachment in attachments]
    kinds = dict.fromkeys(each.removeprefix("input_").removesuffix("_url") for each in types)
    return " ".join(f"[{kind}]" for kind in kinds if kind != "text")


def _text(content: object) -> str:
    if isinstance(content, list | tuple):
        content = "\n".join(filter(None, map(_text_of_part, content)))
    if not isinstance(content, str):
        raise InvalidInputError(f"content is text or a list of parts, not {type(content).__name__}")
    if len(content) > MAX_EVENT_CHARS:
        raise InvalidInputError(f"content is longer than {MAX_EVENT_CHARS:,} characters")
    return _UNSENDABLE.sub("", content)


def _text_of_part(part: object) -> str:
    text = part.get("text") or "" if isinstance(part, Mapping) else part
    if not isinstance(text, str):
        raise InvalidInputError("a part of the content is text, or an object with a text field")
    return text


def _safe(text: str, mask_secrets: bool) -> str:
    return mask(_text(text)) if mask_secrets else _text(text)


def _with_extras(turn: ContextTurn, given: Mapping[str, object], mask_secrets: bool) -> ContextTurn:
    safe, text = partial(_safe, mask_secrets=mask_secrets), _text(given.get("content") or "")
    extras = extras_of(given, intact(turn).message, text, safe)
    return turn.model_copy(update={"extras": extras}) if extras else turn


def _turn(fields: _Fields, position: int, mask_secrets: bool) -> ContextTurn | None:
    safe = partial(_safe, mask_secrets=mask_secrets)
    if fields.tool_calls and fields.role != "assistant":
        raise InvalidInputError("only an assistant's message has tool_calls")
    text = " ".join(filter(None, [fields.content, *captions(fields.attachments)]))
    if fields.kind == "feedback" or not (
        text.strip() or fields.tool_calls or fields.role == "tool"
    ):
        return None
    return ContextTurn(
        position=position,
        source=fields.event_id or f"position:{position}",
        role=fields.role,
        text=safe(text),
        pinned=fields.pinned or fields.role in ("system", "developer"),
        speaker=fields.speaker and safe(fields.speaker),
        name=fields.name,
        session_id=fields.session_id,
        occurred_at=fields.occurred_at,
        tool_calls=tuple(
            ToolCall(id=call.id, name=call.function.name, arguments=safe(_arguments(call)))
            for call in fields.tool_calls
        ),
        tool_call_id=fields.tool_call_id if fields.role == "tool" else None,
    )


def _arguments(call: _Call) -> str:
    given = call.function.arguments
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=str)


def _tied(
    result: ContextTurn, callers: Mapping[str, int], previous: ContextTurn | None
) -> ContextTurn:
    if result.tool_call_id and result.tool_call_id in callers:
        return result.model_copy(update={"caller": callers[result.tool_call_id]})
    # Events record results without ids. Such a one goes with the assistant's turn before it.
    follows = previous is not None and previous.role in ("assistant", "tool")
    caller = previous.exchange if previous and follows else None
    return result.model_copy(update={"caller": caller, "tool_call_id": None})
