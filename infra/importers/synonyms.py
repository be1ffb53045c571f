"""The roles and the time of a row that another product wrote in its own words."""

from contextlib import suppress
from dataclasses import replace

from lorewell.infra.importers.names import TIMES, field_for, first_of, role_for
from lorewell.infra.importers.records import BrokenRowError, Entry, Record
from lorewell.infra.importers.times import read_time


def in_our_words(entry: Entry) -> Entry:
    if not isinstance(entry, Record) or entry.problem:
        return entry
    fields = [
        (name, role_for(it) if field_for(name) == "role" else it) for name, it in entry.fields
    ]
    if not entry.has("occurred_at"):
        # Undated, it would pass for today's news, and come twice with a later export.
        fields.append(("occurred_at", _time(dict(fields))))
    return replace(entry, fields=fields)


def _time(fields: dict[str, object]) -> object:
    """The first that is a whole date: a column named "Time" may as well hold a duration."""
    for name in TIMES:
        if (time := first_of(fields, [name])) is None:
            continue
        hour = first_of(fields, ["time"]) if name == "date" else None
        for candidate in [f"{time} {hour}", time] if ":" in str(hour) else [time]:
            with suppress(BrokenRowError):
                read_time(candidate, None)
                return candidate
    return None
