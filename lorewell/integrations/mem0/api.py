"""mem0's methods and the shapes of their results, over any way of reaching `NoteService`."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, Concatenate, ParamSpec, TypeVar

from lorewell.http.operations import NOTE_OPERATIONS, Operation
from lorewell.http.signatures import Arguments
from lorewell.integrations.mem0 import arguments
from lorewell.integrations.mem0.arguments import PROCEDURAL, Ids
from lorewell.integrations.mem0.config import warn_unused
from lorewell.integrations.mem0.exceptions import ValidationError
from lorewell.recall.notes.ids import halves, stand_in
from lorewell.schemas.api.notes import EXPIRY, IDENTITY_FIELDS, Message, Note
from lorewell.schemas.errors import InvalidInputError, NotFoundError
from lorewell.service.notes import NoteService

Params = ParamSpec("Params")
Result = TypeVar("Result")
Shaped = dict[str, Any]
Send = Callable[[Operation, Arguments], Any]

_UNSET: Any = object()
_CORE = ("hash", "created_at", "updated_at")
_PROMOTED = (*IDENTITY_FIELDS, "role", "attributed_to", EXPIRY)


class UnknownMemoryError(InvalidInputError):
    """A ValueError, as in mem0, that the REST routes can tell from the others."""


class Api:
    """`key_user` gives the user that the caller's key is bound to, if it is."""

    def __init__(self, send: Send, key_user: Callable[[], str | None], tenant: str) -> None:
        self._send, self._key_user, self._tenant = send, key_user, tenant

    def add(
        self,
        messages: str | Mapping[str, Any] | list[Any],
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        run_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        timestamp: object = None,
        expiration_date: date | str | None = None,
        infer: bool = True,
        memory_type: str | None = None,
        prompt: str | None = None,
    ) -> Shaped:
        """Logs the messages. The results are the new facts or, without `infer`, the messages."""
        if timestamp is not None:
            raise ValueError('timestamp is not supported. Pass metadata={"created_at": ...}.')
        expiry = arguments.day_of(expiration_date)
        ids = arguments.ids_of(user_id=user_id, agent_id=agent_id, run_id=run_id)
        if not ids:
            message = "At least one of 'user_id', 'agent_id', or 'run_id' must be provided."
            raise ValidationError(message, "VALIDATION_001")
        if memory_type not in (None, PROCEDURAL):
            raise ValidationError(f"Invalid 'memory_type'. Pass {PROCEDURAL}.", "VALIDATION_002")
        said = arguments.messages_of(messages)
        warn_unused(["prompt"] if prompt else [])
        payload = arguments.metadata_of(metadata) | ids | ({EXPIRY: expiry} if expiry else {})
        shown = () if infer else ("actor_id", "role")
        if memory_type and agent_id is not None and said:
            steps = "\n".join(f"{each.role}: {each.content}" for each in said)
            said, infer, shown = [Message(role="assistant", content=steps)], False, ()
            payload["memory_type"] = PROCEDURAL
        user = ids.get("user_id") or self._key_user()
        user = user or stand_in(ids.get("agent_id"), ids.get("run_id"))
        notes = self._call(NoteService.add_notes, said, payload, infer=infer, user_id=user)
        return {
            "results": [
                {"id": note.id, "memory": note.payload["data"], "event": "ADD"}
                | {name: note.payload.get(name) for name in shown}
                for note in notes
            ]
        }

    def search(
        self,
        /,
        query: str,
        *,
        top_k: int = 20,
        filters: Mapping[str, Any] | None = None,
        threshold: float | None = None,
        rerank: bool = False,
        explain: bool = False,
        reference_date: object = None,
        show_expired: bool = False,
        **others: object,
    ) -> Shaped:
        """The best first. A score is the estimated probability that the memory is relevant."""
        if reference_date is not None:
            raise ValueError("reference_date is not supported.")
        warn_unused(arguments.refuse_others("search", others))
        arguments.check_limits(top_k, threshold)
        query = arguments.text_of("query", query).strip()
        ids, rest = arguments.scope_of(filters)
        found = [
            note
            for user in self._users(ids)
            for note in self._call(
                NoteService.search_notes,
                query,
                rest,
                limit=top_k,
                threshold=threshold or 0,
                deep=rerank,
                explain=explain,
                show_expired=show_expired,
                user_id=user,
            )
        ]
        found.sort(key=lambda note: -(note.score or 0))
        return {"results": [_shaped(note) | {"score": note.score} for note in found[:top_k]]}

    def get(self, memory_id: str) -> Shaped | None:
        """The memory, or None."""
        try:
            user = self._user_of(memory_id)
            note = self._call(NoteService.get_note, str(memory_id), user_id=user)
        except NotFoundError:
            return None
        return _shaped(note) | {"score": None} if note else None

    def get_all(
        self,
        /,
        *,
        filters: Mapping[str, Any] | None = None,
        top_k: int = 20,
        show_expired: bool = False,
        **others: object,
    ) -> Shaped:
        """The first `top_k` memories, the oldest first."""
        warn_unused(arguments.refuse_others("get_all", others))
        arguments.check_limits(top_k)
        ids, rest = arguments.scope_of(filters)
        found = [
            note
            for user in self._users(ids)
            for note in self._call(
                NoteService.list_notes, rest, limit=top_k, show_expired=show_expired, user_id=user
            )
        ]
        found.sort(key=lambda note: str(note.payload["created_at"]))
        return {"results": [_shaped(note) for note in found[:top_k]]}

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expiration_date: date | str | None = _UNSET,
        data: str | None = None,
    ) -> Shaped:
        """Replaces the text, adds to the metadata, or sets the expiry. The id stays."""
        text = data if text is None else text
        if text is None and metadata is None and expiration_date is _UNSET:
            raise ValueError("At least one of text, metadata, or expiration_date must be provided.")
        text = text if text is None else arguments.text_of("text", text)
        changed = arguments.metadata_of(metadata)
        if expiration_date is not _UNSET:
            changed[EXPIRY] = arguments.day_of(expiration_date)
        try:
            user = self._user_of(memory_id)
            self._call(NoteService.update_note, str(memory_id), text, changed, user_id=user)
        except NotFoundError:
            raise UnknownMemoryError(f"Memory with id {memory_id} not found") from None
        return {"message": "Memory updated successfully!"}

    def delete(self, memory_id: str) -> Shaped:
        """Hides a memory. Its history keeps the text until `delete_all` erases it."""
        try:
            self._call(NoteService.delete_note, str(memory_id), user_id=self._user_of(memory_id))
        except NotFoundError:
            raise UnknownMemoryError(f"Memory with id {memory_id} not found") from None
        return {"message": "Memory deleted successfully!"}

    def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> Shaped:
        """Erases for good, history included. With only `user_id`, all that Lorewell has of them."""
        if not (ids := arguments.ids_of(user_id=user_id, agent_id=agent_id, run_id=run_id)):
            raise ValueError(
                "At least one filter is required to delete all memories. "
                "If you want to delete all memories, use the `reset()` method."
            )
        for user in self._users(ids):
            self._call(
                NoteService.erase_notes, ids.get("agent_id"), ids.get("run_id"), user_id=user
            )
        return {"message": "Memories deleted successfully!"}

    def history(self, memory_id: str) -> list[Shaped]:
        """Every text that a memory has had, the oldest first."""
        try:
            user = self._user_of(memory_id)
            changes = self._call(NoteService.note_history, str(memory_id), user_id=user)
        except NotFoundError:
            return []
        return [change.model_dump() for change in changes]

    def reset(self) -> None:
        """Erases all that was added to the tenant through this API."""
        self._call(NoteService.reset_notes)

    def _users(self, ids: Ids) -> list[str]:
        """With no `user_id`, all who have talked to that agent or in that run, as in mem0."""
        if user := ids.get("user_id") or self._key_user():
            return [user]
        return self._call(NoteService.users_with, ids.get("agent_id"), ids.get("run_id"))

    def _user_of(self, memory_id: object) -> str:
        if not halves(memory_id):
            raise NotFoundError("Memory not found.")
        return self._key_user() or self._call(NoteService.user_of_note, str(memory_id))

    def _call(
        self,
        method: Callable[Concatenate[NoteService, Params], Result],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result:
        operation = NOTE_OPERATIONS[method.__name__]
        given = operation.signature.bind(*args, **kwargs) | {"tenant": self._tenant}
        result: Result = self._send(operation, given)
        return result


def _shaped(note: Note) -> Shaped:
    rest = dict(note.payload)
    shaped: Shaped = {"id": note.id, "memory": rest.pop("data")}
    shaped |= {name: rest.pop(name) for name in (*_CORE, *_PROMOTED) if name in rest}
    shaped["metadata"] = rest or None
    return shaped | ({"score_details": note.details} if note.details else {})
