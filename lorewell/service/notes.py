"""What mem0's API asks of the store. Only `lorewell.integrations.mem0` calls it."""

from collections.abc import Sequence

from lorewell.infra.llm.meter import Meter
from lorewell.recall.notes.ids import ADDED, halves
from lorewell.schemas.api.notes import Message, Note, NoteChange, Payload
from lorewell.schemas.errors import NotFoundError, check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.lifecycle.records import Selection
from lorewell.schemas.recall.search import Query
from lorewell.service.base import Base, clock
from lorewell.tasks.ingest import llm_queue
from lorewell.tasks.lifecycle.erase import erase, erase_events
from lorewell.tasks.nightly.user_run import Budget
from lorewell.tasks.notes.read import NoteReader
from lorewell.tasks.notes.write import NoteWriter
from lorewell.tasks.services import Services


class NoteService(Base):
    def __init__(self, services: Services, *, waits_for_llm: bool = False) -> None:
        """With no server, nothing else would work off the LLM's queue: so `add_notes` waits."""
        self._services, self._waits_for_llm = services, waits_for_llm

    def add_notes(
        self,
        content: Sequence[Message],
        payload: Payload,
        *,
        infer: bool,
        user_id: str,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Note]:
        """Returns the notes that are new to the payload's agent and run."""
        services, scope = self._services, self._user(user_id, tenant)
        event_ids = NoteWriter(services, scope, clock()).add(content, payload, verbatim=not infer)
        if infer and self._waits_for_llm:
            llm_queue.drain(services, Budget(Meter(services.llm_token_cap)), clock())
        reader = self._reader(scope)
        place: Payload = {name: payload[name] for name in ("agent_id", "run_id") if name in payload}
        return reader.whole(reader.notes.made_by(event_ids, reader.test(place, show_expired=True)))

    def list_notes(
        self,
        filters: Payload,
        *,
        limit: int,
        show_expired: bool,
        user_id: str,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Note]:
        reader = self._reader(self._user(user_id, tenant))
        return reader.listed(filters, max(limit, 0), show_expired=show_expired)

    def search_notes(
        self,
        query: str,
        filters: Payload,
        *,
        limit: int,
        threshold: float,
        deep: bool,
        explain: bool,
        show_expired: bool,
        user_id: str,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Note]:
        kinds = ("episode", "fact")
        asked = checked(Query, text=query, k=limit, kinds=kinds, deep=deep, explain=explain)
        reader = self._reader(self._user(user_id, tenant))
        return reader.search(asked, filters, threshold, show_expired=show_expired)

    def get_note(self, note_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> Note | None:
        scope = self._user(user_id, tenant)
        return self._reader(scope).get(_name(note_id, scope))

    def note_history(
        self, note_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[NoteChange]:
        scope = self._user(user_id, tenant)
        return self._reader(scope).history(_name(note_id, scope))

    def update_note(
        self,
        note_id: str,
        text: str | None,
        metadata: Payload,
        *,
        user_id: str,
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        scope = self._user(user_id, tenant)
        NoteWriter(self._services, scope, clock()).update(_name(note_id, scope), text, metadata)

    def delete_note(self, note_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> None:
        scope = self._user(user_id, tenant)
        NoteWriter(self._services, scope, clock()).delete(_name(note_id, scope))

    def erase_notes(
        self,
        agent_id: str | None,
        run_id: str | None,
        *,
        user_id: str,
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        """Erases the user, or what they have of this agent and run. Every server has a part."""
        check_encodable(agent_id=agent_id)
        store, session = self._services.store, checked(Selection, session_id=run_id)
        for scope in self._every_spelling(user_id, tenant):
            if agent_id is None:
                erase(self._services, scope, session, clock())
            elif store.holds(scope):
                found = store.events_with(
                    scope.tenant, user=scope, agent_id=agent_id, session_id=run_id
                )
                erase_events(self._services, scope, found.get(scope, ()), clock())

    def reset_notes(self, *, tenant: str = DEFAULT_TENANT) -> None:
        """Erases what came through mem0's API, and nothing that came another way."""
        found = self._services.store.events_with(self._tenant(tenant), id_prefix=ADDED)
        for scope, event_ids in found.items():
            erase_events(self._services, scope, event_ids, clock())

    def users_with(
        self, agent_id: str | None, run_id: str | None, *, tenant: str = DEFAULT_TENANT
    ) -> list[str]:
        """The users who have an event of this agent and run."""
        check_encodable(agent_id=agent_id, run_id=run_id)
        store, tenant = self._services.store, self._tenant(tenant)
        found = store.events_with(tenant, agent_id=agent_id, session_id=run_id)
        return [scope.user_id for scope in found]

    def user_of_note(self, note_id: str, *, tenant: str = DEFAULT_TENANT) -> str:
        parts, tenant = halves(note_id), self._tenant(tenant)
        for scope in self._services.store.scopes_starting(parts[0]) if parts else ():
            if scope.tenant == tenant and not scope.is_space:
                return scope.user_id
        raise NotFoundError("Memory not found.")

    def _reader(self, scope: Scope) -> NoteReader:
        return NoteReader(self._services, scope, clock())


def _name(note_id: str, scope: Scope) -> str:
    if (parts := halves(note_id)) and scope.key.startswith(parts[0]):
        return parts[1]
    raise NotFoundError("Memory not found for this user.")
