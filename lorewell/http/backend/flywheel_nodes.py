"""Each server as a flywheel node, so that the caller fits the ranker on the evidence of all."""

from collections.abc import Callable
from typing import Concatenate, cast

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import PEER_OPERATIONS
from lorewell.service.backend import Params, Result
from lorewell.tasks.flywheel.run import FlywheelNode


def flywheel_nodes(cluster: Cluster) -> list[FlywheelNode]:
    cluster.refresh()
    return [cast(FlywheelNode, _RemoteNode(cluster, server)) for server in cluster.all()]


def _sent(
    method: Callable[Concatenate[FlywheelNode, Params], Result],
) -> Callable[Concatenate["_RemoteNode", Params], Result]:
    operation = PEER_OPERATIONS[method.__name__]

    def call(self: "_RemoteNode", /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        arguments = operation.signature.bind(*args, **kwargs)
        result: Result = self.cluster.ask(self.server, operation, arguments)
        return result

    return call


class _RemoteNode:
    """The `FlywheelNode` of one server."""

    def __init__(self, cluster: Cluster, server: str) -> None:
        self.cluster, self.server = cluster, server

    process_feedback = _sent(FlywheelNode.process_feedback)
    evidence = _sent(FlywheelNode.evidence)
    conclude = _sent(FlywheelNode.conclude)
    write_datasets = _sent(FlywheelNode.write_datasets)
    counters = _sent(FlywheelNode.counters)
