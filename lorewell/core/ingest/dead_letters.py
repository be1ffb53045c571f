"""Finds the user, session and event of a dead letter, even if its row is too broken to parse."""

import json
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import regex
from pydantic import TypeAdapter, ValidationError

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import (
    DEFAULT_TENANT,
    MAX_NAME_CHARS,
    Scope,
    is_same_id,
    plain_id,
)
from lorewell.schemas.memory.storage import DeadLetter

_NAMES = ("event_id", "tenant", "user_id", "session_id", "space", "occurred_at")
_FIELD = regex.compile(
    rf"""["']({"|".join(_NAMES)})["']\s*:\s*(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|(\d++))"""
)
_TIME = TypeAdapter(datetime)
_MOVED = "This dead letter belongs to another {}. To move its row, ingest it and discard this."


class Clues(NamedTuple):
    scope: Scope | None
    tenant: str | None = None
    session_id: str | None = None
    event_id: str | None = None
    at: datetime | None = None


def clues(letter: DeadLetter) -> Clues:
    if letter.stage == "llm":
        return Clues(letter.scope, event_id=letter.raw)
    fields = labels_in(letter.raw)
    scope, at, tenant = letter.scope, None, fields.get("tenant")
    with suppress(ValidationError):
        scope = scope or Scope(tenant=tenant or DEFAULT_TENANT, user_id=fields.get("user_id", ""))
    with suppress(ValidationError):
        at = _TIME.validate_python(fields.get("occurred_at"))
        at = at if at.tzinfo else _TIME.validate_python(f"{at.isoformat()}Z")
    return Clues(scope, tenant, fields.get("session_id"), fields.get("event_id"), at)


def concerns(letter: DeadLetter, scope: Scope, name: str | None = None) -> bool:
    """Whether it belongs to that user and, if given, to the session or event with the id `name`.

    A row that names no user is theirs if it holds their id as a word: nobody else can claim it, and
    to keep erased text is worse than to lose a broken row.
    """
    told = clues(letter)
    if letter.scope:
        theirs = letter.scope == scope
    elif told.tenant is not None and not is_same_id(told.tenant, scope.tenant):
        theirs = False
    else:
        theirs = (
            is_same_id(told.scope.user_id, scope.user_id)
            if told.scope
            else _holds(letter, scope.user_id)
        )
    if name is None or not theirs:
        return theirs
    if not told.scope:
        return _holds(letter, name)
    return is_same_id(told.session_id, name) or is_same_id(told.event_id, name)


def in_scope(letter: DeadLetter, fixed: Mapping[str, object]) -> dict[str, object]:
    """The edited row, with the letter's tenant and user. An edit that names others is refused."""
    told, row = clues(letter), dict(fixed)
    tenant = told.scope.tenant if told.scope else told.tenant
    # As with a tenant's key, the default tenant stands for the letter's own.
    if row.get("tenant") in (None, DEFAULT_TENANT) or is_same_id(tenant, str(row["tenant"])):
        row["tenant"] = tenant
    elif _is_name(tenant):
        raise InvalidInputError(_MOVED.format("tenant"))
    if told.scope is None:
        return row
    if row.get("user_id") is None or is_same_id(told.scope.user_id, str(row["user_id"])):
        row["user_id"] = told.scope.user_id
    # A whole row may have been rejected for that very id, as when a spreadsheet rounds it.
    elif not (letter.scope and "user_id" in letter.cause):
        raise InvalidInputError(_MOVED.format("user"))
    return row


def labels_of(row: Mapping[str, object]) -> dict[str, str]:
    """The fields by which an erasure finds a row. Code that truncates a row must keep them."""
    given = ((name, row.get(name)) for name in _NAMES)
    texts = {name: str(it) for name, it in given if isinstance(it, str | int | float | date)}
    # A value that is too long to be an id must still be too long after the cut.
    return {name: text[: MAX_NAME_CHARS + 1] for name, text in texts.items()}


def labels_in(raw: str) -> dict[str, str]:
    """As `labels_of`, for text. Of two fields with one name in broken text, the first counts."""
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(raw), dict):
            return labels_of(row)
    fields: dict[str, str] = {}
    for name, quoted, *plain in _FIELD.findall(raw):
        with suppress(ValueError):
            fields.setdefault(name, json.loads(f'"{quoted}"') or "".join(plain))
    return labels_of(fields)


def headed(text: str, labels: Mapping[str, str]) -> str:
    """Puts a first line of JSON with the labels above broken text, so that erasure can find it."""
    heading = f"{json.dumps(labels_of(labels))}\n"
    return text if not labels or text.startswith(heading) else heading + text


def _is_name(tenant: str | None) -> bool:
    with suppress(ValidationError):
        return bool(Scope.model_validate({"tenant": tenant, "user_id": "anyone"}))
    return False


def _holds(letter: DeadLetter, name: str) -> bool:
    forms = {name, plain_id(name), unicodedata.normalize("NFD", name.strip())}
    spellings = "|".join(
        regex.escape(it) for form in forms for it in (form, json.dumps(form)[1:-1])
    )
    return regex.search(rf"(?<![\w@-])(?:{spellings})(?![\w@-])", letter.raw) is not None
