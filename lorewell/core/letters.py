"""Telling whose a dead letter is, though its row may be too broken to parse."""

import json
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import regex
from pydantic import TypeAdapter, ValidationError

from lorewell.schemas.event import DEFAULT_TENANT, Scope
from lorewell.schemas.storage import DeadLetter

_NAMES = ("tenant", "user_id", "session_id", "event_id", "occurred_at")
_FIELD = regex.compile(
    rf"""["']({"|".join(_NAMES)})["']\s*:\s*(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|(\d++))"""
)
_TIME = TypeAdapter(datetime)


class Clues(NamedTuple):
    scope: Scope | None
    tenant: str | None = None
    session_id: str | None = None
    event_id: str | None = None
    at: datetime | None = None


def clues(letter: DeadLetter) -> Clues:
    if letter.stage == "llm":
        return Clues(letter.scope, event_id=letter.raw)
    fields = _fields(letter.raw)
    scope, at, tenant = letter.scope, None, fields.get("tenant")
    with suppress(ValidationError):
        scope = scope or Scope(tenant=tenant or DEFAULT_TENANT, user_id=fields.get("user_id", ""))
    with suppress(ValidationError):
        at = _TIME.validate_python(fields.get("occurred_at"))
        at = at if at.tzinfo else _TIME.validate_python(f"{at.isoformat()}Z")
    return Clues(scope, tenant, fields.get("session_id"), fields.get("event_id"), at)


def concerns(letter: DeadLetter, scope: Scope, name: str | None = None) -> bool:
    """Whether it is that user's and, given the `name` of a session or an event, holds that too.

    A row that names no user is theirs if it holds their id as a word: nobody else can claim it, and
    to keep erased text is worse than to lose a broken row.
    """
    told = clues(letter)
    if letter.scope:
        theirs = letter.scope == scope
    elif told.tenant not in (None, scope.tenant):
        theirs = False
    else:
        theirs = (
            told.scope.user_id == scope.user_id if told.scope else _holds(letter, scope.user_id)
        )
    if name is None or not theirs:
        return theirs
    return name in (told.session_id, told.event_id) if told.scope else _holds(letter, name)


def _holds(letter: DeadLetter, name: str) -> bool:
    spellings = "|".join(map(regex.escape, (name, json.dumps(name)[1:-1])))
    return regex.search(rf"(?<![\w@-])(?:{spellings})(?![\w@-])", letter.raw) is not None


def _fields(raw: str) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(raw), dict):
            return {name: str(row[name]) for name in _NAMES if isinstance(row.get(name), str | int)}
    fields: dict[str, str] = {}
    for name, quoted, *plain in _FIELD.findall(raw):
        with suppress(ValueError):
            fields.setdefault(name, json.loads(f'"{quoted}"') or "".join(plain))
    return fields
