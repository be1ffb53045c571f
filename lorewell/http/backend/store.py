"""The store as a nightly worker sees it: each read and write goes to the user's server."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Concatenate

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import USER_OPERATIONS
from lorewell.infra.store.user import UserStore
from lorewell.schemas.events.event import Scope
from lorewell.service.backend import Params, Result


class RemoteStore:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def user(self, scope: Scope) -> "_RemoteUser":
        return _RemoteUser(self._cluster, scope)

    def user_lock(self, scope: Scope) -> AbstractContextManager[None]:
        """No lock is held across the network. The user's version guards the write."""
        return nullcontext()

    def close(self) -> None:
        pass


def _sent(
    method: Callable[Concatenate[UserStore, Params], Result],
) -> Callable[Concatenate["_RemoteUser", Params], Result]:
    operation = USER_OPERATIONS[method.__name__]

    def call(self: "_RemoteUser", /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        arguments = operation.signature.bind(*args, **kwargs) | {"scope": self.scope}
        result: Result = self.cluster.ask_server_of(self.scope, operation, arguments)
        return result

    return call


class _RemoteUser:
    """The methods of `UserStore` that the nightly steps call."""

    def __init__(self, cluster: Cluster, scope: Scope) -> None:
        self.cluster = cluster
        self.scope = scope

    def commit_count(self) -> object:
        """Never the same twice: fetching the count would cost as much as fetching the delta."""
        return object()

    user_state = _sent(UserStore.user_state)
    ledger = _sent(UserStore.ledger)
    delta = _sent(UserStore.delta)
    events = _sent(UserStore.events)
    stubs = _sent(UserStore.stubs)
    event_counts = _sent(UserStore.event_counts)
    memory_ids = _sent(UserStore.memory_ids)
    usage = _sent(UserStore.usage)
    keys = _sent(UserStore.keys)
    apply = _sent(UserStore.apply)
    drop_unused_keys = _sent(UserStore.drop_unused_keys)
