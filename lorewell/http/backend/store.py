"""The store as a nightly step sees it, with each read and write going to the user's owner."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import USER_OPERATIONS
from lorewell.schemas.events.event import Scope


class RemoteStore:
    def __init__(self, cluster: Cluster) -> None:
        self._owners = cluster

    def user(self, scope: Scope) -> "_RemoteUser":
        return _RemoteUser(self._owners, scope)

    def user_lock(self, scope: Scope) -> AbstractContextManager[None]:
        """No lock is held across the network. The user's version guards the write."""
        return nullcontext()

    def close(self) -> None:
        pass


class _RemoteUser:
    """Has the methods of `UserStore`."""

    def __init__(self, cluster: Cluster, scope: Scope) -> None:
        self._owners = cluster
        self.scope = scope

    def commit_count(self) -> object:
        """Never the same twice: asking for the pulse would cost as much as asking for news."""
        return object()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        operation, cluster = USER_OPERATIONS[name], self._owners

        def call(*args: object, **kwargs: object) -> Any:
            arguments = operation.signature.bind(*args, **kwargs) | {"scope": self.scope}
            return cluster.rerouting(
                lambda: cluster.ask(cluster.of(self.scope), operation, arguments)
            )

        return call
