"""Each owner as the flywheel sees it, so that the ranker is fitted here, on all their evidence."""

from collections.abc import Callable
from typing import Any, cast

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import PEER_OPERATIONS
from lorewell.tasks.flywheel.run import FlywheelNode


def flywheel_nodes(cluster: Cluster) -> list[FlywheelNode]:
    cluster.refresh()
    return [cast(FlywheelNode, _RemoteNode(cluster, address)) for address in cluster.all()]


class _RemoteNode:
    """Has the methods of `Site`."""

    def __init__(self, cluster: Cluster, address: str) -> None:
        self._owners, self._address = cluster, address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        operation = PEER_OPERATIONS[name]
        return lambda *args: self._owners.ask(
            self._address, operation, operation.signature.bind(*args)
        )
