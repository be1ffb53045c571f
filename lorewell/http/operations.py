"""Every method that a server offers over HTTP. A method that is not named here has no route."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from pydantic import SkipValidation

from lorewell.context.methods import WorkingMemory
from lorewell.http.internal import InternalService
from lorewell.http.signatures import ECHOED, Arguments, Signature
from lorewell.infra.store.user import UserStore
from lorewell.schemas.api.access import KeyRole
from lorewell.schemas.events.event import Event, Scope
from lorewell.schemas.memory.fact_types import FactType
from lorewell.schemas.recall.context import Message
from lorewell.service.backend import LocalBackend
from lorewell.service.notes import NoteService
from lorewell.tasks.flywheel.run import FlywheelNode

Extent = Literal["nothing", "events", "user", "tenant", "store"]
"""What a call touches, and so which keys may make it."""
Route = Literal["by_user", "any", "every", "by_id"]
"""Which servers get a call: the one that holds the user (all, if no user is named), any one, all
with their answers added up, or each in turn until one knows the id."""
Pace = Literal["read", "write", "wait", "slow"]
"""Which of the server's thread pools runs a call. `wait` and `slow` have no client timeout."""


class Operation:
    """A method as a route: who may call it, and which servers and threads run it."""

    def __init__(
        self,
        method: Callable[..., object],
        roles: Iterable[KeyRole] = ("admin",),
        pace: Pace = "read",
        extent: Extent = "user",
        route: Route = "by_user",
        prefix: str = "/v1",
        **fields: object,
    ) -> None:
        self.signature = Signature(method, **fields)
        self.name = self.signature.name
        self.path = f"{prefix}/{self.name}"
        self.roles = frozenset(roles)
        self.pace, self.extent, self.route = pace, extent, route
        self.is_slow = pace in ("wait", "slow")

    def spans_shards(self, arguments: Arguments) -> bool:
        """Whether the call must reach every server."""
        if self.route == "by_user":
            return self.extent == "user" and arguments.get("user_id") is None
        return self.route != "any"


class Proxy:
    """Has a method for each operation of a table, which sends the call with `extra` arguments."""

    def __init__(
        self, table: dict[str, Operation], send: Callable[..., object], **extra: object
    ) -> None:
        self._table, self._send, self._extra = table, send, extra

    def __getattr__(self, name: str) -> Callable[..., object]:
        if not (found := self._table.get(name)):
            raise AttributeError(name)
        return lambda *args, **kw: self._send(
            found, found.signature.bind(*args, **kw) | self._extra
        )


def _table(*operations: Operation) -> dict[str, Operation]:
    return {operation.name: operation for operation in operations}


_ANY: list[KeyRole] = []
_READ: list[KeyRole] = ["read"]
_PUBLISH: list[KeyRole] = ["publish"]
_EDIT: list[KeyRole] = ["publish", "read"]
_ADMIN: list[KeyRole] = ["admin"]
# A bad event becomes a dead letter, and does not fail the request.
_EVENTS = list[Annotated[Event, SkipValidation]]
# The method checks these, so that its error can name the type.
_TYPES = list[Annotated[FactType, SkipValidation]]
_HISTORY = Annotated[str | list[Message], ECHOED]

OPERATIONS = _table(
    Operation(LocalBackend.ingest, _PUBLISH, "write", "events", events=_EVENTS),
    Operation(LocalBackend.ingest_rows, _PUBLISH, "write", "events"),
    Operation(LocalBackend.set_fact, _PUBLISH, "write"),
    Operation(LocalBackend.advance_offsets, _PUBLISH, "wait", "tenant", "every"),
    Operation(LocalBackend.write_status, _PUBLISH, "wait"),
    Operation(LocalBackend.recall, _READ),
    Operation(LocalBackend.briefing, _READ),
    # Not a "read": two servers whose readers all waited for each other would both stop.
    Operation(LocalBackend.shared_memories, _READ, "wait"),
    # For other languages. The Python client builds its prompt itself, from a briefing.
    Operation(WorkingMemory.prompt, _READ, history=_HISTORY, count_tokens=None),
    Operation(LocalBackend.facts, _READ),
    Operation(LocalBackend.profile, _READ),
    Operation(LocalBackend.tracked, _READ),
    Operation(LocalBackend.summaries, _READ),
    Operation(LocalBackend.questions, _READ),
    Operation(LocalBackend.get, _READ),
    Operation(LocalBackend.history, _READ),
    Operation(LocalBackend.sources, _READ),
    Operation(LocalBackend.events, _READ),
    Operation(LocalBackend.count_tokens, _ANY, "read", "nothing", "any"),
    Operation(LocalBackend.add, _EDIT, "write"),
    Operation(LocalBackend.correct, _EDIT, "write"),
    Operation(LocalBackend.settle, _EDIT, "write"),
    Operation(LocalBackend.pin, _EDIT, "write"),
    Operation(LocalBackend.unpin, _EDIT, "write"),
    Operation(LocalBackend.delete, _EDIT, "write"),
    Operation(LocalBackend.undo, _EDIT, "write"),
    Operation(LocalBackend.save_values, _EDIT, "write"),
    Operation(LocalBackend.get_value, _READ),
    Operation(LocalBackend.search_values, _READ),
    Operation(LocalBackend.user_namespaces, _READ),
    Operation(LocalBackend.tenant_namespaces, _READ, "read", "tenant", "every"),
    Operation(LocalBackend.export_lines, _ADMIN, "slow"),
    Operation(LocalBackend.table_lines, _ADMIN, "slow", "tenant", "every"),
    Operation(LocalBackend.changes, _READ, "read", "tenant", "every"),
    Operation(LocalBackend.backfill, _ADMIN, "slow"),
    Operation(LocalBackend.erase, _ADMIN, "slow", "user", "every"),
    Operation(LocalBackend.grant, _ADMIN, "write", "tenant", "every"),
    Operation(LocalBackend.revoke, _ADMIN, "write", "tenant", "every"),
    Operation(LocalBackend.grants, _ADMIN, "read", "tenant", "any"),
    Operation(LocalBackend.put_schema, _ADMIN, "write", "tenant", "every", types=_TYPES),
    Operation(LocalBackend.schemas, _ADMIN, "read", "tenant", "any"),
    Operation(LocalBackend.apply_schema, _ADMIN, "slow", "tenant", "every"),
    Operation(LocalBackend.set_ranker, _ADMIN, "write", "tenant", "every"),
    Operation(LocalBackend.rankers, _ADMIN, "read", "tenant", "any"),
    Operation(LocalBackend.roll_back_ranker, _ADMIN, "write", "tenant", "every"),
    Operation(LocalBackend.procedures, _READ),
    Operation(LocalBackend.roll_back_procedure, _EDIT, "write"),
    Operation(LocalBackend.proposals, _ADMIN, "read", "tenant", "every"),
    Operation(LocalBackend.approve_procedure, _ADMIN, "write", "tenant", "every"),
    Operation(LocalBackend.decline_procedure, _ADMIN, "write"),
    Operation(LocalBackend.shared_procedures, _ADMIN, "read", "tenant", "any"),
    Operation(LocalBackend.roll_back_shared_procedure, _ADMIN, "write", "tenant", "every"),
    Operation(LocalBackend.datasets, _ADMIN, "wait", "tenant", "every"),
    Operation(LocalBackend.note_model, _ADMIN, "slow", "tenant", "by_id"),
    Operation(LocalBackend.opt_out, _ADMIN, "slow", "user", "every"),
    Operation(LocalBackend.flywheel, _ADMIN, "slow", "store", "every"),
    Operation(LocalBackend.measures, _READ, "read", "store", "any"),
    Operation(LocalBackend.status, _READ, "read", "store", "every"),
    Operation(LocalBackend.extract, _ADMIN, "slow", "store", "every"),
    Operation(LocalBackend.nightly, _ADMIN, "slow", "store", "every"),
    Operation(LocalBackend.reindex, _ADMIN, "slow", "store", "every"),
    Operation(LocalBackend.purge, _ADMIN, "slow", "store", "every"),
    Operation(LocalBackend.backup, _ADMIN, "slow", "store", "every", folder=str),
    Operation(LocalBackend.dead_letters, _ADMIN, "read", "store", "every"),
    Operation(LocalBackend.replay, _ADMIN, "write", "store", "by_id"),
    Operation(LocalBackend.discard, _ADMIN, "write", "store", "by_id"),
    Operation(LocalBackend.keys, _ADMIN, "read", "store", "any"),
    Operation(LocalBackend.put_key, _ADMIN, "write", "store", "every"),
)

# The rest are for Lorewell's own processes, and may change with any release.


def _internal(method: Callable[..., object], pace: Pace, route: Route = "by_user") -> Operation:
    return Operation(method, _ADMIN, pace, "store", route, "/internal")


def _of_user(method: Callable[..., object]) -> Operation:
    return Operation(method, _ADMIN, "slow", "store", "by_user", "/internal/user", scope=Scope)


PEER_OPERATIONS = _table(
    _internal(InternalService.begin_night, "slow", "every"),
    _internal(InternalService.due, "slow"),
    _internal(InternalService.catch_up, "slow", "every"),
    _internal(FlywheelNode.process_feedback, "slow"),
    _internal(FlywheelNode.evidence, "slow"),
    _internal(FlywheelNode.conclude, "slow"),
    _internal(FlywheelNode.write_datasets, "slow"),
    _internal(FlywheelNode.counters, "slow"),
    _internal(InternalService.record_run, "write", "every"),
    _internal(InternalService.import_user, "slow"),
    _internal(InternalService.park, "write"),
    _internal(InternalService.cluster_metadata, "read"),
    _internal(InternalService.release, "slow"),
    _internal(InternalService.read_shard, "slow"),
    _internal(InternalService.write_shard, "slow"),
    _internal(InternalService.adopt, "slow"),
    _internal(InternalService.trained_models, "slow"),
    _internal(InternalService.adopt_models, "slow"),
    _internal(InternalService.learn, "write"),
    _internal(InternalService.drop, "slow"),
    _internal(InternalService.unattributed_letters, "read"),
    _internal(InternalService.forget_letters, "slow"),
)

# What mem0's API is made of.
NOTE_OPERATIONS = _table(
    Operation(NoteService.add_notes, _EDIT, "write", prefix="/notes"),
    Operation(NoteService.update_note, _EDIT, "write", prefix="/notes"),
    Operation(NoteService.delete_note, _EDIT, "write", prefix="/notes"),
    Operation(NoteService.search_notes, _READ, prefix="/notes"),
    Operation(NoteService.list_notes, _READ, prefix="/notes"),
    Operation(NoteService.get_note, _READ, prefix="/notes"),
    Operation(NoteService.note_history, _READ, prefix="/notes"),
    Operation(NoteService.user_of_note, _READ, "read", "tenant", "by_id", "/notes"),
    Operation(NoteService.users_with, _READ, "slow", "tenant", "every", "/notes"),
    Operation(NoteService.erase_notes, _ADMIN, "slow", "user", "every", "/notes"),
    Operation(NoteService.reset_notes, _ADMIN, "slow", "tenant", "every", "/notes"),
)

# What a nightly worker reads and writes of one user. Nothing else of `UserStore` has a route.
USER_OPERATIONS = _table(
    _of_user(UserStore.user_state),
    _of_user(UserStore.ledger),
    _of_user(UserStore.delta),
    _of_user(UserStore.events),
    _of_user(UserStore.stubs),
    _of_user(UserStore.event_counts),
    _of_user(UserStore.memory_ids),
    _of_user(UserStore.usage),
    _of_user(UserStore.keys),
    _of_user(UserStore.apply),
    _of_user(UserStore.drop_unused_keys),
)
