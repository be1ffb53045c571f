"""Validates a raw row into an event to log, or into a dead letter that says what is wrong."""

import json
import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from pydantic import ValidationError

from lorewell.core.ingest.dead_letters import headed, labels_in, labels_of
from lorewell.core.ingest.scrub import scrub_event
from lorewell.core.ingest.secrets import mask
from lorewell.core.language.text import clean
from lorewell.schemas.base import digest
from lorewell.schemas.errors import InvalidInputError, explain
from lorewell.schemas.events.event import (
    FIRST_YEAR,
    MAX_EVENT_CHARS,
    OCCASIONAL_FIELDS,
    Event,
    LoggedEvent,
    Scope,
)
from lorewell.schemas.events.rows import Row, UnownedRow
from lorewell.schemas.memory.storage import DeadLetter

# A local time that is sent without its offset can seem up to 14 hours ahead.
_CLOCK_TOLERANCE = timedelta(days=1)


class Validator:
    """Validates one source's rows in order. A row's position supplies a missing id or time."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._count = 0
        self._repeats: Counter[str] = Counter()

    def placed(self, row: Row) -> Row:
        """The source's next row, with its position and its time of arrival."""
        self._count += 1
        # A microsecond a row keeps the source's order among events that have no time.
        now = self._now + timedelta(microseconds=self._count)
        told = row.received_at
        received_at = told if told and told.year >= FIRST_YEAR and told < now else now
        return replace(row, position=row.position or self._count, received_at=received_at)

    def admit(self, row: Row) -> LoggedEvent | DeadLetter:
        if not (row.position and row.received_at):
            row = self.placed(row)
        if isinstance(row, UnownedRow) and _fields(row).get("user_id") is None:
            raise InvalidInputError(row.refusal)
        if row.problem:
            return dead_letter(row, row.problem, self._now)
        try:
            return self._complete(Event.model_validate(scrub_event(_fields(row))), row)
        except ValidationError as error:
            return dead_letter(row, explain(error), self._now)
        except InvalidInputError as error:
            return dead_letter(row, str(error), self._now)

    def _complete(self, event: Event, row: Row) -> LoggedEvent:
        fingerprint = fingerprint_of(event)
        known = {
            "event_id": event.event_id or self._derive_id(event, fingerprint, row.position),
            "content": event.text,
            "occurred_at": event.occurred_at or row.received_at,
            "fingerprint": fingerprint,
            "misdated": (event.occurred_at or self._now) > self._now + _CLOCK_TOLERANCE,
        }
        # Passed on, a missing `value` would be read as the null that ends a fact.
        given = {name: value for name, value in event if value is not None}
        return LoggedEvent.model_validate(given | known)

    def _derive_id(self, event: Event, fingerprint: str, position: int | None) -> str:
        base = digest(event.tenant, event.user_id, event.agent_id, event.session_id, fingerprint)
        if event.project:
            base = digest(base, event.project)
        if event.memory_ids:
            base = digest(base, sorted(event.memory_ids))
        if event.occurred_at is None:
            return digest(base, position)
        # With a time, only exact duplicates need numbering, so a shuffled file gives the same ids.
        base = digest(base, event.occurred_at.timestamp())
        self._repeats[base] += 1
        return digest(base, self._repeats[base])


def fingerprint_of(event: Event) -> str:
    said = [attachment.model_dump(exclude_none=True) for attachment in event.attachments]
    parts = event.kind, event.role, event.speaker, event.text, said, event.target, event.signal
    return digest(*parts, *sorted(event.model_dump(include={*OCCASIONAL_FIELDS}).items()))


def is_dated(row: Row) -> bool:
    """Whether an admitted row gave its own time."""
    return _fields(row).get("occurred_at") is not None


def needs_live_id(row: Row) -> bool:
    """Whether an admitted row is said now with neither id nor time, so that it may be a retry."""
    return row.live and _fields(row).get("event_id") is None and not is_dated(row)


def _fields(row: Row) -> Mapping[str, object]:
    if isinstance(row.data, Event):
        return row.data.model_dump(exclude_none=True)
    if isinstance(row.data, Mapping):
        return row.data
    raise InvalidInputError(not_an_object(row.data))


def not_an_object(data: object) -> str:
    return f"an event is an object, not {type(data).__name__}"


def dead_letter(row: Row, cause: str, now: datetime) -> DeadLetter:
    fields, scope, replayable = None, None, True
    try:
        fields = _fields(row)
        scope = _scope_of(fields)
        raw = json.dumps(scrub_event(fields), default=str)
    except InvalidInputError:
        raw, replayable = outline(row.data), False
        if fields is not None:
            raw = json.dumps({**labels_of(fields), "content": raw})
        elif isinstance(row.data, str) and (owner := _owner_in(row.data)) != _owner_in(raw):
            raw = headed(raw, owner)  # Masking took an id for a secret, such as a card number.
    return DeadLetter(
        id=digest(row.source, row.place, raw),
        stage="ingest",
        source=clean(row.source),
        place=row.place,
        cause=clean(cause),
        raw=raw,
        replayable=replayable and not row.problem,
        scope=scope,
        at=row.received_at or now,
        position=None if row.live else row.position,
    )


def _scope_of(fields: Mapping[str, object]) -> Scope | None:
    try:
        names = (name for name in ("tenant", "user_id") if fields.get(name) is not None)
        return Scope.model_validate({name: fields[name] for name in names})
    except ValidationError:
        return None


def _owner_in(text: str) -> dict[str, str]:
    labels = labels_in(text[:MAX_EVENT_CHARS])
    return {name: labels[name] for name in ("tenant", "user_id") if name in labels}


def outline(data: object) -> str:
    """A masked, shortened copy of a row that is not an event or is over a limit."""
    return mask(clean(_abridge(data)))


def _abridge(data: object) -> str:
    if isinstance(data, str):
        return data[:MAX_EVENT_CHARS]
    short = reprlib.Repr()
    short.maxdict, short.maxstring = len(Event.model_fields), 10_000
    return short.repr(data)[:MAX_EVENT_CHARS]
