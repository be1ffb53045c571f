"""The client's methods as operations. One line here gives one its route and its remote form."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from pydantic import SkipValidation

from lorewell.client import Lorewell
from lorewell.http.internal import InternalService
from lorewell.http.signatures import Arguments, Signature
from lorewell.infra.store.user import UserStore
from lorewell.schemas.api.access import KeyRole
from lorewell.schemas.events.event import Event, Scope
from lorewell.tasks.flywheel.run import FlywheelNode

Extent = Literal["nothing", "events", "user", "tenant", "store"]
"""What a call touches, and so which keys may make it."""
Route = Literal["holder", "any", "every", "finder"]
"""Among several owners: the user's (with no user, every one), any one, every one with the answers
added up, or the one that has the id."""
Pace = Literal["read", "write", "wait", "slow"]
"""Each has its own threads at the owner. A client gives `wait` and `slow` no time limit."""


class Operation:
    def __init__(
        self,
        method: Callable[..., object],
        roles: Iterable[KeyRole] = ("admin",),
        pace: Pace = "read",
        extent: Extent = "user",
        route: Route = "holder",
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
        if self.route == "holder":
            return self.extent == "user" and arguments.get("user_id") is None
        return self.route != "any"


def _table(*operations: Operation) -> dict[str, Operation]:
    return {operation.name: operation for operation in operations}


_ANY: list[KeyRole] = []
_READ: list[KeyRole] = ["read"]
_PUBLISH: list[KeyRole] = ["publish"]
_EDIT: list[KeyRole] = ["publish", "read"]
_ADMIN: list[KeyRole] = ["admin"]
# A bad event becomes a dead letter, and does not fail the request.
_EVENTS = list[Annotated[Event, SkipValidation]]

OPERATIONS = _table(
    Operation(Lorewell.ingest, _PUBLISH, "write", "events", events=_EVENTS),
    Operation(Lorewell.ingest_rows, _PUBLISH, "write", "events"),
    Operation(Lorewell.write_status, _PUBLISH, "wait"),
    Operation(Lorewell.recall, _READ),
    Operation(Lorewell.briefing, _READ),
    Operation(Lorewell.facts, _READ),
    Operation(Lorewell.profile, _READ),
    Operation(Lorewell.summaries, _READ),
    Operation(Lorewell.questions, _READ),
    Operation(Lorewell.get, _READ),
    Operation(Lorewell.history, _READ),
    Operation(Lorewell.sources, _READ),
    Operation(Lorewell.events, _READ),
    Operation(Lorewell.count_tokens, _ANY, "read", "nothing", "any"),
    Operation(Lorewell.add, _EDIT, "write"),
    Operation(Lorewell.correct, _EDIT, "write"),
    Operation(Lorewell.settle, _EDIT, "write"),
    Operation(Lorewell.pin, _EDIT, "write"),
    Operation(Lorewell.unpin, _EDIT, "write"),
    Operation(Lorewell.delete, _EDIT, "write"),
    Operation(Lorewell.undo, _EDIT, "write"),
    Operation(Lorewell.export_lines, _ADMIN, "slow"),
    Operation(Lorewell.backfill, _ADMIN, "slow"),
    Operation(Lorewell.erase, _ADMIN, "slow", "user", "every"),
    Operation(Lorewell.grant, _ADMIN, "write", "tenant", "every"),
    Operation(Lorewell.revoke, _ADMIN, "write", "tenant", "every"),
    Operation(Lorewell.grants, _ADMIN, "read", "tenant", "any"),
    Operation(Lorewell.set_ranker, _ADMIN, "write", "tenant", "every"),
    Operation(Lorewell.rankers, _ADMIN, "read", "tenant", "any"),
    Operation(Lorewell.roll_back_ranker, _ADMIN, "write", "tenant", "every"),
    Operation(Lorewell.procedures, _READ),
    Operation(Lorewell.roll_back_procedure, _EDIT, "write"),
    Operation(Lorewell.proposals, _ADMIN, "read", "tenant", "every"),
    Operation(Lorewell.approve_procedure, _ADMIN, "write", "tenant", "every"),
    Operation(Lorewell.decline_procedure, _ADMIN, "write"),
    Operation(Lorewell.shared_procedures, _ADMIN, "read", "tenant", "any"),
    Operation(Lorewell.roll_back_shared_procedure, _ADMIN, "write", "tenant", "every"),
    Operation(Lorewell.datasets, _ADMIN, "wait", "tenant", "every"),
    Operation(Lorewell.note_model, _ADMIN, "slow", "tenant", "finder"),
    Operation(Lorewell.opt_out, _ADMIN, "slow", "user", "every"),
    Operation(Lorewell.flywheel, _ADMIN, "slow", "store", "every"),
    Operation(Lorewell.measures, _READ, "read", "store", "any"),
    Operation(Lorewell.status, _READ, "read", "store", "every"),
    Operation(Lorewell.extract, _ADMIN, "slow", "store", "every"),
    Operation(Lorewell.nightly, _ADMIN, "slow", "store", "every"),
    Operation(Lorewell.reindex, _ADMIN, "slow", "store", "every"),
    Operation(Lorewell.purge, _ADMIN, "slow", "store", "every"),
    Operation(Lorewell.backup, _ADMIN, "slow", "store", "every", folder=str),
    Operation(Lorewell.dead_letters, _ADMIN, "read", "store", "every"),
    Operation(Lorewell.replay, _ADMIN, "write", "store", "finder"),
    Operation(Lorewell.discard, _ADMIN, "write", "store", "finder"),
    Operation(Lorewell.keys, _ADMIN, "read", "store", "any"),
    Operation(Lorewell.put_key, _ADMIN, "write", "store", "every"),
)

# The rest are for Lorewell's own processes, and may change with any release.


def _internal(method: Callable[..., object], pace: Pace, route: Route = "holder") -> Operation:
    return Operation(method, _ADMIN, pace, "store", route, "/internal")


def _public_methods(cls: type) -> list[Callable[..., object]]:
    return [each for name, each in vars(cls).items() if callable(each) and not name.startswith("_")]


PEER_OPERATIONS = _table(
    _internal(InternalService.begin_night, "slow", "every"),
    _internal(InternalService.due, "slow"),
    *(_internal(method, "slow") for method in _public_methods(FlywheelNode)),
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

USER_OPERATIONS = _table(
    *(
        Operation(method, _ADMIN, "slow", "store", "holder", "/internal/user", scope=Scope)
        for method in _public_methods(UserStore)
    )
)
