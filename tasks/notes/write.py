"""Adds, updates and deletes notes, by logging events and hiding what came of earlier ones."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from lorewell.core.ingest.episodes import episodes_of
from lorewell.core.ingest.validation import Validator
from lorewell.recall.notes.filters import moment_in
from lorewell.recall.notes.ids import Version, new_event_id, version_of
from lorewell.recall.notes.view import Entry, Notes, iso
from lorewell.schemas.api.notes import IDENTITY_FIELDS, Message, Payload
from lorewell.schemas.errors import InvalidInputError, NotFoundError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.tasks.edits import Editor
from lorewell.tasks.ingest.run import ingest
from lorewell.tasks.notes.read import NoteReader
from lorewell.tasks.services import Services

_NOT_METADATA = frozenset({*IDENTITY_FIELDS, "data", "hash", "role", "attributed_to"})
_LOCAL_TIME_DOUBT = timedelta(hours=36)
"""How long ago, read as UTC, today can seem to have begun in another time zone."""


class NoteWriter:
    def __init__(self, services: Services, scope: Scope, now: datetime) -> None:
        self._services, self._scope, self._now = services, scope, now
        self._user = services.store.user(scope)

    def add(self, messages: Sequence[Message], payload: Payload, *, verbatim: bool) -> list[str]:
        """Returns the events' ids. A `created_at` in the payload says when they were said."""
        if moment_in(created_at := str(payload.get("created_at"))):
            payload = payload | {"updated_at": created_at}
        told = _past_moment(created_at, self._now)
        ids = [new_event_id(verbatim=verbatim) for _ in messages]
        self._log(
            [
                self._event(name, message, payload, verbatim=verbatim)
                | {"occurred_at": told and told + timedelta(microseconds=at)}
                for at, (name, message) in enumerate(zip(ids, messages, strict=True))
            ]
        )
        return ids

    def update(self, name: str, text: str | None, metadata: Payload) -> None:
        """The note becomes a message that stands as it is, under the same id."""
        with self._services.store.user_lock(self._scope):
            reader = NoteReader(self._services, self._scope, self._now)
            if not (entry := reader.notes.named(name)):
                raise NotFoundError("Memory not found for this user.")
            [note], memory = reader.whole([entry]), entry.memory
            if memory.kind == "fact" and memory.keyed:
                raise InvalidInputError("The product set this fact. Change it with set_fact.")
            times = {"created_at": note.payload["created_at"], "updated_at": iso(self._now)}
            given = {key: value for key, value in metadata.items() if key not in IDENTITY_FIELDS}
            message = Message(
                role=memory.role if memory.kind == "episode" else "user",
                content=str(note.payload["data"]) if text is None else text,
                name=memory.speaker if memory.kind == "episode" else None,
            )
            version = Version(name, entry.version.number + 1 if entry.version else 1)
            payload = note.payload | given | times
            event = self._event(version.event_id, message, payload, verbatim=True)
            # The same words keep their date, or they would overrule all that was said since.
            is_same = message.content == note.payload["data"]
            # With no date, it would pass for a replay of an erased update that had the same id.
            said_at = memory.last_confirmed if is_same else self._now
            behind = self._behind(entry, reader.notes)
            self._log([event | {"project": memory.project, "occurred_at": said_at}])
            self._editor().hide(*behind, reason="updated by hand")

    def delete(self, name: str) -> None:
        with self._services.store.user_lock(self._scope):
            notes = NoteReader(self._services, self._scope, self._now).notes
            if entry := notes.named(name):
                self._editor().hide(*self._behind(entry, notes), reason="deleted by hand")
            elif not self._went_with_a_fact(name):
                raise NotFoundError("Memory not found for this user.")

    def _behind(self, entry: Entry, notes: Notes) -> tuple[list[Claim], list[str]]:
        """The claims and passages of this note, and none of another's that says the same."""
        memory = entry.memory
        if memory.kind == "episode" and not entry.version:
            copies = {each.id: each.sources[0] for each in notes.copies_of(memory)}
            claims = self._user.claims_of_events([*copies.values()])
            return [claim for claim in claims if claim.episode_id in copies], [*copies]
        claims = self._user.claims_of_events(memory.sources)
        if memory.kind == "episode":
            events = self._user.events(memory.sources)
            return claims, [passage.id for event in events for passage in episodes_of(event)]
        claims = [c for c in claims if c.id in memory.claim_ids and not version_of(c.event_id)]
        return claims, [claim.episode_id for claim in claims if claim.episode_id]

    def _went_with_a_fact(self, name: str) -> bool:
        """A search can give a fact and its passage, and a program may then delete both."""
        sources = [each.sources[0] for each in self._user.memories([name], kind="episode")]
        return any(claim.episode_id == name for claim in self._user.claims_of_events(sources))

    def _event(
        self, event_id: str, message: Message, payload: Payload, *, verbatim: bool
    ) -> dict[str, object]:
        return {
            "event_id": event_id,
            "tenant": self._scope.tenant,
            "user_id": self._scope.user_id,
            "agent_id": payload.get("agent_id"),
            "session_id": payload.get("run_id"),
            "role": message.role,
            "speaker": message.name,
            "content": message.content,
            "metadata": {key: it for key, it in payload.items() if key not in _NOT_METADATA},
            **({"remember": verbatim} if message.role in ("developer", "tool") else {}),
        }

    def _log(self, events: Sequence[dict[str, object]]) -> None:
        """The caller is there to be told, so a bad event raises an error before any is stored."""
        rows = [Row("mem0", f"message {at}", event) for at, event in enumerate(events, start=1)]
        for outcome in map(Validator(self._now).admit, rows):
            if isinstance(outcome, DeadLetter):
                raise InvalidInputError(f"{outcome.place}: {outcome.cause}")
        report = ingest(self._services, rows, self._now)
        if report.rejections:
            raise InvalidInputError(report.rejections[0].cause)
        if report.erased:
            raise InvalidInputError("created_at lies before an erasure, so nothing was stored.")

    def _editor(self) -> Editor:
        return Editor(self._services, self._scope, self._now)


def _past_moment(text: str, now: datetime) -> datetime | None:
    """None unless it is surely past. Programs often send their local time, with no offset."""
    if (moment := moment_in(text)) is None:
        return None
    doubt = timedelta() if datetime.fromisoformat(text).tzinfo else _LOCAL_TIME_DOUBT
    return moment if moment < now - doubt else None
