"""Events from the memories that mem0's `get_all` returns, and the changes that `history` does."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import product

from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import field_for, first_of, plain_name, role_for
from lorewell.infra.importers.products.mem0_notes import in_first_person
from lorewell.infra.importers.records import Deleted, Entry, Record, Skip, Skipped
from lorewell.schemas.base import digest

_RENAMED = {"runid": "session_id", "actorid": "speaker", "id": "mem0_id"}
_OF_CHANGES = {"id", "memoryid", "newmemory"}
_TEXTS = ("memory", "oldmemory", "previousmemory")


def is_memory(value: Mapping[str, object]) -> bool:
    """Whether it is a memory, or a change to one. A conversation may also have a "memory"."""
    has_turns = isinstance(first_of(value, ["messages"]), list)
    return not (
        {"memory", "oldmemory", "newmemory"}.isdisjoint(map(plain_name, value)) or has_turns
    )


class Mem0Export:
    """Reads one file's memories, and counts those that are on pages which it lacks."""

    def __init__(self, source: str, hints: Hints) -> None:
        self._source, self._hints = source, hints
        self._counts: set[int] = set()
        self._read = 0
        self._histories: dict[str, list[tuple[str, Mapping[str, object]]]] = {}

    def expect(self, count: object) -> None:
        """Every page of one listing gives the same count, which is that of all its pages."""
        if isinstance(count, int):
            self._counts.add(count)

    def memory(self, place: str, given: Mapping[str, object]) -> Iterator[Entry]:
        """A change to a memory is held back, because a later one may delete it."""
        self._read += 1
        if first_of(given, ["event", "newmemory"]):
            memory_id = first_of(given, ["memoryid", "id"])
            change = {key: it for key, it in given.items() if plain_name(key) not in _OF_CHANGES}
            change |= {"id": memory_id, "memory": first_of(given, ["newmemory", "memory"])}
            self._histories.setdefault(str(memory_id or place), []).append((place, change))
        else:
            yield _entry(place, given)

    def rest(self) -> Iterator[Entry]:
        for changes in self._histories.values():
            changes.sort(key=lambda change: str(_time(change[1]) or ""))
            is_deleted = any(_is_deletion(change) for _, change in changes)
            yield from (
                self._deleted([it for _, it in changes]) if is_deleted else _versions(changes)
            )
        if self._read and (lacking := sum(self._counts) - self._read) > 0:
            yield Skipped(Skip.OTHER_PAGE, lacking)

    def _deleted(self, changes: Sequence[Mapping[str, object]]) -> Iterator[Entry]:
        yield Skipped(Skip.DELETED, len(changes))
        named = next(filter(None, (first_of(it, ["userid"]) for it in changes)), None)
        user_id = str(named or self._hints.require_user(self._source))
        texts = {str(text) for it in changes for key in _TEXTS if (text := first_of(it, [key]))}
        for text, returns in product(texts, range(len(changes))):
            yield Deleted(user_id, _event_id(changes[0]["id"], text, returns))


def _versions(changes: Sequence[tuple[str, Mapping[str, object]]]) -> Iterator[Entry]:
    """A memory may return to an earlier text, which then has to supersede once more."""
    seen, previous = Counter[str](), None
    for place, change in changes:
        if (text := str(change["memory"])) != previous:
            seen[text] += 1
        previous = text
        yield _entry(place, change, returns=seen[text] - 1)


def _is_deletion(change: Mapping[str, object]) -> bool:
    return plain_name(str(first_of(change, ["event"]))) == "delete"


def _time(given: Mapping[str, object]) -> object:
    return first_of(given, ["updatedat", "createdat"])


def _event_id(memory_id: object, text: object, returns: int) -> str:
    return f"mem0-{digest(memory_id, text, *[returns] * bool(returns))}"


def _entry(place: str, given: Mapping[str, object], returns: int = 0) -> Entry:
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
        "event_id": _event_id(fields.get("mem0_id"), text, returns),
        "role": role,
        "content": in_first_person(text) if role == "user" and not is_verbatim else text,
        "occurred_at": _time(given),
        "imported_from": "mem0",
    }
    return Record.of(place, fields)
