"""Events from the memories that mem0's `get_all` returns."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from lorewell.infra.importers.names import field_for, first_of, plain_name, role_for
from lorewell.infra.importers.products.mem0_notes import in_first_person
from lorewell.infra.importers.records import Entry, Record, Skip, Skipped
from lorewell.schemas.base import digest

_RENAMED = {"runid": "session_id", "actorid": "speaker", "id": "mem0_id"}


class Mem0Export:
    """Reads one file's memories, and counts those that are on pages which it lacks."""

    def __init__(self) -> None:
        self._counts: set[int] = set()
        self._read = 0

    def expect(self, count: object) -> None:
        """Every page of one listing gives the same count, which is that of all its pages."""
        if isinstance(count, int):
            self._counts.add(count)

    def memory(self, place: str, given: Mapping[str, object]) -> Entry:
        self._read += 1
        return _entry(place, given)

    def missing(self) -> Iterator[Skipped]:
        if self._read and (lacking := sum(self._counts) - self._read) > 0:
            yield Skipped(Skip.OTHER_PAGE, lacking)


def _entry(place: str, given: Mapping[str, object]) -> Entry:
    text = first_of(given, ["memory"])
    role = role_for(first_of(given, ["role", "attributedto"])) or "user"
    expiry = first_of(given, ["expirationdate"])
    if text is None:
        return Skipped(Skip.EMPTY)
    if not isinstance(text, str):
        return Record(place, given, problem="memory is not text")
    if isinstance(expiry, str) and expiry < datetime.now(UTC).date().isoformat():
        return Skipped(Skip.EXPIRED)
    # With `infer=False`, mem0 keeps a message as it was said, beside its role. Products also
    # store their own notes that way.
    is_verbatim = first_of(given, ["role"]) and not text.startswith("User")
    fields: dict[str, object] = {
        _RENAMED.get(plain_name(key)) or field_for(key) or key: value
        for key, value in given.items()
        if value is not None
    }
    fields |= {
        # mem0 updates a memory in place. Here the new text is a new event, which supersedes.
        "event_id": f"mem0-{digest(fields.get('mem0_id'), text)}",
        "role": role,
        "content": in_first_person(text) if role == "user" and not is_verbatim else text,
        "occurred_at": first_of(given, ["updatedat", "createdat"]),
        "imported_from": "mem0",
    }
    return Record.of(place, fields)
