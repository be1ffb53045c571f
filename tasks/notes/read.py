"""Lists and searches one user's notes, and tells the history of one."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import md5
from itertools import islice
from typing import Literal

from lorewell.core.ingest.episodes import episodes_of
from lorewell.recall.notes.filters import Test, matcher
from lorewell.recall.notes.ids import note_id
from lorewell.recall.notes.view import Entry, Notes, iso
from lorewell.schemas.api.notes import EXPIRY, Note, NoteChange, Payload
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import Scope
from lorewell.schemas.recall.search import Query, RecalledItem
from lorewell.tasks.services import Services
from lorewell.tasks.similarity import cosines

_SPARE_ITEMS = 20
"""Several recalled items may stand for one note, and some for none."""


class NoteReader:
    """The notes as they were when it was made."""

    def __init__(self, services: Services, scope: Scope, now: datetime) -> None:
        self._services, self._scope, self._now = services, scope, now
        self._user = services.store.user(scope)
        with services.indexes.open(scope) as index:
            self.notes = Notes.of(index, now)

    def get(self, name: str) -> Note | None:
        return next(iter(self.whole(filter(None, [self.notes.named(name)]))), None)

    def listed(self, filters: Payload, limit: int, *, show_expired: bool) -> list[Note]:
        return self.whole(islice(self.notes.listed(self.test(filters, show_expired)), limit))

    def search(
        self, query: Query, filters: Payload, threshold: float, *, show_expired: bool
    ) -> list[Note]:
        """In recall's order. `threshold` is met by the cosine, as in mem0, or by the score."""
        wanted = self.test(filters, show_expired)
        narrows = filters or (self.notes.may_expire and not show_expired)
        among = self.notes.passing(wanted) if narrows else None
        wider = query.model_copy(update={"k": 2 * query.k + _SPARE_ITEMS, "among": among})
        found = [
            (item, self.notes.found_through(each.id, wanted))
            for item in self._services.recaller.recall(self._scope, wider, self._now).items
            for each in (item, *item.later)
        ]
        texts = (entry.memory.search_text for _, entries in found for entry in entries)
        near = cosines(self._services, self._scope, query.text, texts)
        best: dict[str, tuple[Entry, RecalledItem, float]] = {}
        for item, entries in found:
            pairs = [(entry, near.get(entry.memory.search_text, 0)) for entry in entries]
            # The facts of a passage share its score. The passage itself comes after them.
            for entry, cosine in sorted(
                pairs, key=lambda it: (it[0].memory.kind != "fact", -it[1])
            ):
                if max(cosine, item.score) >= threshold:
                    best.setdefault(entry.name, (entry, item, cosine))
        kept = sorted(best.values(), key=lambda it: -it[1].score)[: query.k]
        scores = {note_id(self._scope, it[0].name): _scored(*it[1:], threshold) for it in kept}
        notes = self.whole(entry for entry, _, _ in kept)
        return [note.model_copy(update=scores[note.id]) for note in notes]

    def history(self, name: str) -> list[NoteChange]:
        """A fact that no longer holds counts as deleted."""
        versions = self.notes.versions.get(name, [])
        stored = {each.event_id: each for each in self._user.events([v.event_id for v in versions])}
        events = [stored[each.event_id] for each in versions if each.event_id in stored]
        origins = self._user.memories([self.notes.origin_of(name)])
        texts = [(each.text, iso(each.first_seen)) for each in origins] + [
            (each.content, str(each.metadata.get("updated_at") or iso(each.occurred_at)))
            for each in events
        ]
        if not texts:
            return []
        steps: list[tuple[str | None, str]] = [*texts]
        if not self.notes.named(name):
            last = episodes_of(events[-1]) if events else origins
            changes = self._user.changes(memory_id=last[0].id) if last else []
            steps.append((None, iso(changes[-1].at if changes else self._now)))
        speaker, role = (None, None) if origins else (events[0].speaker, events[0].role)
        return [
            NoteChange(
                id=note_id(self._scope, digest(name, at)),
                memory_id=note_id(self._scope, name),
                old_memory=steps[at - 1][0] if at else None,
                new_memory=text,
                event=_event(at, text),
                created_at=steps[0][1],
                updated_at=None if origins and not at else moment,
                is_deleted=text is None,
                actor_id=speaker,
                role=role,
            )
            for at, (text, moment) in enumerate(steps)
        ]

    def whole(self, entries: Iterable[Entry]) -> list[Note]:
        """A message's passages lack the spaces between them, so its text is read from the log."""
        return list(self._whole(list(entries)))

    def test(self, filters: Payload, show_expired: bool) -> Test:
        passes, today = matcher(filters), self._now.date().isoformat()
        return lambda it: (show_expired or str(it.get(EXPIRY) or today) >= today) and passes(it)

    def _whole(self, entries: list[Entry]) -> Iterator[Note]:
        ids = [entry.version.event_id for entry in entries if entry.version]
        said = {event.event_id: event.content for event in self._user.events(ids)} if ids else {}
        for entry in entries:
            text = said.get(entry.version.event_id) if entry.version else str(entry.payload["data"])
            if text is not None:  # Or it has just been erased.
                checksum = md5(text.encode(), usedforsecurity=False).hexdigest()
                payload = entry.payload | {"data": text, "hash": checksum}
                yield Note(id=note_id(self._scope, entry.name), payload=payload)


def _event(position: int, text: str | None) -> Literal["ADD", "UPDATE", "DELETE"]:
    return "DELETE" if text is None else "UPDATE" if position else "ADD"


def _scored(item: RecalledItem, cosine: float, threshold: float) -> dict[str, object]:
    own = {"semantic_score": cosine, "final_score": item.score, "threshold": threshold}
    return {"score": item.score, "details": item.explanation and item.explanation.signals | own}
