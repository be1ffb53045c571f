"""Each server as a flywheel node, so that the caller fits the ranker on the evidence of all."""

from collections.abc import Callable
from functools import partial
from typing import cast

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import PEER_OPERATIONS, Operation
from lorewell.tasks.flywheel.run import FlywheelNode


def flywheel_nodes(cluster: Cluster) -> list[FlywheelNode]:
    cluster.refresh()
    return [cast(FlywheelNode, _RemoteNode(cluster, server)) for server in cluster.all()]


class _RemoteNode:
    """The `FlywheelNode` of one server."""

    def __init__(self, cluster: Cluster, server: str) -> None:
        self.cluster, self.server = cluster, server

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name not in PEER_OPERATIONS:
            raise AttributeError(name)
        return partial(self._send, PEER_OPERATIONS[name])

    def _send(self, operation: Operation, /, *args: object, **kwargs: object) -> object:
        return self.cluster.ask(self.server, operation, operation.signature.bind(*args, **kwargs))
