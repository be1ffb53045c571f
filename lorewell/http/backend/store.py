"""The store as a nightly worker sees it: each read and write goes to the user's server."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import USER_OPERATIONS, Proxy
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


class _RemoteUser(Proxy):
    def __init__(self, cluster: Cluster, scope: Scope) -> None:
        super().__init__(USER_OPERATIONS, partial(cluster.ask_server_of, scope), scope=scope)
        self.scope = scope

    def commit_count(self) -> object:
        """Never the same twice: fetching the count would cost as much as fetching the delta."""
        return object()
