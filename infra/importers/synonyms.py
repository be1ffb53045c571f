"""Maps another product's role names and time columns to an event's `role` and `occurred_at`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lorewell.infra.importers.names import SENDING_TIMES, TIMES, field_for, first_of, role_for
from lorewell.infra.importers.records import BrokenRowError, Record
from lorewell.infra.importers.times import read_time


def in_our_words(record: Record, *, is_foreign: bool) -> Record:
    """In a file that may be written for Lorewell, a bare "date" may be that of anything."""
    if record.problem:
        return record
    fields = [
        (name, role_for(it) if is_foreign and field_for(name) == "role" else it)
        for name, it in record.fields
    ]
    if not record.has("occurred_at"):
        # Without a time, it would be dated today, and a later export would add it again.
        fields.append(("occurred_at", _time(dict(fields), TIMES if is_foreign else SENDING_TIMES)))
    return replace(record, fields=fields)


def _time(fields: dict[str, object], names: Sequence[str]) -> object:
    """The first time column that holds a full date. One named "Time" may hold a duration."""
    for name in names:
        if (time := first_of(fields, [name])) is None:
            continue
        hour = first_of(fields, ["time"]) if name == "date" else None
        for candidate in [f"{time} {hour}", time] if ":" in str(hour) else [time]:
            with suppress(BrokenRowError):
                read_time(candidate, None)
                return candidate
    return None
