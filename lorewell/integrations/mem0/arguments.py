"""Checks the arguments of mem0's methods, and raises the errors that mem0 does."""

import json
from collections.abc import Iterator, Mapping
from datetime import date, datetime

from lorewell.integrations.mem0.exceptions import ValidationError
from lorewell.recall.notes.filters import ANY, matcher
from lorewell.schemas.api.notes import ID_FIELDS, IDENTITY_FIELDS, Message, Payload
from lorewell.schemas.errors import checked
from lorewell.schemas.events.roles import SYNONYMS

PROCEDURAL = "procedural_memory"
_ROLES = SYNONYMS | {"function": "tool"}

Ids = dict[str, str]
"""Those of `user_id`, `agent_id` and `run_id` that were given."""


def ids_of(**given: object) -> Ids:
    ids = {name: _id(name, value) for name, value in given.items() if value is not None}
    if ANY in ids.values():
        raise ValueError(f'"{ANY}" is not an id, and never stands for everyone here.')
    return ids


def scope_of(filters: Mapping[str, object] | None) -> tuple[Ids, Payload]:
    """The ids in a filter, and what is left to check within one user's notes."""
    rest = plain_json(filters, "filters")
    given = {name: rest.pop(name) for name in ID_FIELDS if name in rest}
    # Dropping one that is None would widen the search.
    ids = {name: _id(name, value) for name, value in given.items()}
    named = {name: value for name, value in ids.items() if value != ANY}
    if ids.get("user_id") == ANY or (ids and not named):
        raise ValueError(f'"{ANY}" never stands for everyone here. Name a user, an agent or a run.')
    if not named:
        raise ValueError(
            "filters must contain at least one of: user_id, agent_id, run_id. "
            "Example: filters={'user_id': 'u1'}"
        )
    rest |= {name: value for name, value in named.items() if name != "user_id"}
    matcher(rest)  # A bad filter is refused even if there is no user to ask.
    return named, rest


def refuse_others(method: str, others: Mapping[str, object]) -> list[str]:
    """Refuses ids outside `filters`. Returns the other names, which mem0 passes over in silence."""
    if ids := others.keys() & ID_FIELDS:
        raise ValueError(
            f"Top-level entity parameters {ids} are not supported in {method}(). "
            "Use filters={'user_id': '...'} instead."
        )
    return sorted(others)


def check_limits(top_k: object, threshold: object = None) -> None:
    if threshold is not None and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise ValueError("Invalid threshold: must be a number between 0 and 1 (inclusive).")
    if isinstance(top_k, bool) or not (isinstance(top_k, int) and top_k >= 0):
        raise ValueError("Invalid top_k: must be a non-negative integer.")


def text_of(name: str, given: object) -> str:
    if not (isinstance(given, str) and given.strip()):
        raise ValueError(f"Invalid {name}: must be a non-empty string.")
    return given


def day_of(given: object) -> str | None:
    if given is None:
        return None
    try:
        day = given if isinstance(given, date) else date.fromisoformat(given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ValueError("expiration_date must be a valid date in YYYY-MM-DD format.") from None
    return (day.date() if isinstance(day, datetime) else day).isoformat()


def metadata_of(given: Mapping[str, object] | None) -> Payload:
    metadata = plain_json(given, "metadata")
    return {name: value for name, value in metadata.items() if name not in IDENTITY_FIELDS}


def plain_json(given: Mapping[str, object] | None, name: str) -> Payload:
    """As it would arrive over HTTP, so that a folder and a server agree."""
    try:
        text = json.dumps(dict(given or {}), default=_as_text, allow_nan=False, ensure_ascii=False)
        plain: Payload = json.loads(text.encode())
    except (TypeError, ValueError, RecursionError):
        raise ValueError(f"{name} must be a dictionary that JSON can hold.") from None
    return plain


def messages_of(given: object) -> list[Message]:
    if isinstance(given, str):
        given = {"role": "user", "content": given}
    listed = [given] if isinstance(given, dict) else given
    if not (isinstance(listed, list) and all(isinstance(each, Mapping) for each in listed)):
        raise ValidationError(
            "messages must be str, dict, or list[dict]",
            "VALIDATION_003",
            {"provided_type": type(given).__name__, "valid_types": ["str", "dict", "list[dict]"]},
            "Convert your input to a string, dictionary, or list of dictionaries.",
        )
    return [message for each in listed for message in _message(each)]


def _message(given: Mapping[str, object]) -> Iterator[Message]:
    """As in mem0, system prompts and messages with no text are left out."""
    role, content = given.get("role"), given.get("content")
    role = role.lower() if isinstance(role, str) else role
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
        content = " ".join(str(part.get("text") or "") for part in parts)
    if role not in (None, "system") and isinstance(content, str) and content.strip():
        role, name = _ROLES.get(str(role), role), given.get("name") or None
        content = content.encode(errors="ignore").decode()  # Half an emoji cannot be sent.
        yield checked(Message, role=role, content=content, name=name)


def _id(name: str, given: object) -> str:
    text = "" if given is None or isinstance(given, dict | list) else str(given)
    if len(words := text.split()) != 1:
        raise ValueError(f"Invalid {name}: must be one id, not empty and with no whitespace.")
    return words[0]


def _as_text(value: object) -> object:
    if isinstance(value, set | frozenset):
        return list(value)
    return value.isoformat() if isinstance(value, date) else str(value)
