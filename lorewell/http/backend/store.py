"""The store as a nightly worker sees it: each read and write goes to the user's server."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import USER_OPERATIONS, Operation
from lorewell.schemas.events.event import Scope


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


class _RemoteUser:
    """The methods of `UserStore` that `USER_OPERATIONS` lists."""

    def __init__(self, cluster: Cluster, scope: Scope) -> None:
        self._cluster, self.scope = cluster, scope

    def commit_count(self) -> object:
        """Never the same twice: fetching the count would cost as much as fetching the delta."""
        return object()

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name not in USER_OPERATIONS:
            raise AttributeError(name)
        return partial(self._send, USER_OPERATIONS[name])

    def _send(self, operation: Operation, /, *args: object, **kwargs: object) -> object:
        arguments = operation.signature.bind(*args, **kwargs) | {"scope": self.scope}
        return self._cluster.ask_server_of(self.scope, operation, arguments)
