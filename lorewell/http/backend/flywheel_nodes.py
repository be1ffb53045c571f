"""Each owner as the flywheel sees it, so that the ranker is fitted here, on all their evidence."""

from collections.abc import Callable
from typing import Any, cast

from lorewell.http.backend.cluster import Owners
from lorewell.http.operations import PEER_OPERATIONS
from lorewell.tasks.flywheel.run import Site


def sites(owners: Owners) -> list[Site]:
    owners.refresh()
    return [cast(Site, _RemoteSite(owners, address)) for address in owners.all()]


class _RemoteSite:
    """Has the methods of `Site`."""

    def __init__(self, owners: Owners, address: str) -> None:
        self._owners, self._address = owners, address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        operation = PEER_OPERATIONS[name]
        return lambda *args: self._owners.ask(
            self._address, operation, operation.signature.bind(*args)
        )
