"""Each server as a flywheel node, so that the caller fits the ranker on the evidence of all."""

from functools import partial
from typing import cast

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import PEER_OPERATIONS, Proxy
from lorewell.tasks.flywheel.run import FlywheelNode


def flywheel_nodes(cluster: Cluster) -> list[FlywheelNode]:
    cluster.refresh()
    nodes = [Proxy(PEER_OPERATIONS, partial(cluster.ask, server)) for server in cluster.all()]
    return cast(list[FlywheelNode], nodes)
