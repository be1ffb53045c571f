"""All the servers of one deployment, and which of them a call goes to."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from pydantic import ValidationError

from lorewell.http.backend.connection import Connection, address
from lorewell.http.faults import EXPECTED_SHARDS
from lorewell.http.key_rights import tenant_under, user_under
from lorewell.http.operations import Operation
from lorewell.http.signatures import Arguments, encode
from lorewell.schemas.api.access import Rights
from lorewell.schemas.api.sharding import Directory, ShardMap
from lorewell.schemas.errors import (
    LorewellError,
    NotFoundError,
    TransientError,
    WrongOwnerError,
    checked,
)
from lorewell.schemas.events.event import Scope
from lorewell.schemas.totals import total

Result = TypeVar("Result")

# A stale map is refreshed at once. A shard that is being moved is given a few seconds to arrive.
_REROUTE_PAUSES = (0, 0, 0.25, 0.5, 1, 2)


class Cluster:
    """Connects at first use. `urls` lists any of the servers, separated by commas."""

    def __init__(
        self, urls: str, api_key: str | None, timeout: float, home: Path | None = None
    ) -> None:
        self._seeds = [address(url) for url in urls.split(",")]
        self._connection = Connection(api_key, timeout, home)
        self._known: tuple[str, Rights, ShardMap] | None = None

    def close(self) -> None:
        self._connection.close()

    @property
    def rights(self) -> Rights:
        return (self._known or self.refresh())[1]

    @property
    def shard_map(self) -> ShardMap:
        return (self._known or self.refresh())[2]

    def of_shard(self, shard: int) -> str:
        first, _, shard_map = self._known or self.refresh()
        return shard_map.placements[shard].owner if shard_map.placements else first

    def of(self, scope: Scope | None) -> str:
        """The server that holds this user. With no user, the one that holds the first shard."""
        return self.of_shard(self.shard_map.shard_of(scope) if scope else 0)

    def candidates(self, scope: Scope | None) -> tuple[str, ...]:
        """The servers to try in turn, since only a server knows under which spelling a user is."""
        return tuple(dict.fromkeys(map(self.of, scope.spellings if scope else [None])))

    def seeds_that_answer(self) -> Iterator[str]:
        for seed in self._seeds:
            with suppress(TransientError):
                self.directory(seed)
                yield seed

    def all(self) -> dict[str, list[int]]:
        """Each address, with the shards that it holds."""
        found: dict[str, list[int]] = {}
        for shard in self.shard_map.shards:
            found.setdefault(self.of_shard(shard), []).append(shard)
        return found

    def directory(self, server: str) -> Directory:
        with self._connection.open(server, "/v1/directory") as response, _readable(server):
            return Directory.model_validate_json(response.read())

    def refresh(self) -> tuple[str, Rights, ShardMap]:
        """Fetches the shard map from any server, then merges in what the others know."""
        known = self._known and [each.owner for each in self._known[2].placements.values()]
        servers = dict.fromkeys([*self._seeds, *(known or ())])
        first, directory = first_answer(
            servers, lambda it: (it, self.directory(it)), TransientError
        )
        shard_map = directory.holdings.shard_map
        if self._known:
            shard_map = shard_map.updated(self._known[2].placements)
            for server in {each.owner for each in shard_map.placements.values()} - {first}:
                with suppress(TransientError):
                    theirs = self.directory(server).holdings.shard_map
                    shard_map = shard_map.updated(theirs.placements)
        self._known = first, directory.rights, shard_map
        return self._known

    def rerouting(self, attempt: Callable[[], Result]) -> Result:
        """Runs `attempt`, and again with a fresh shard map if a shard has moved."""
        for pause in _REROUTE_PAUSES:
            try:
                return attempt()
            except WrongOwnerError:
                time.sleep(pause)
            except TransientError:
                # A server that gave its shards away may since have been switched off.
                before = self._known
                if not (before and before[2].placements) or self.refresh() == before:
                    raise
                continue
            self.refresh()
        return attempt()

    def send(self, operation: Operation, arguments: Arguments) -> Any:
        """Asks whichever servers the operation's route names."""
        if operation.route == "by_id":
            return self._ask_until_found(operation, arguments)
        if operation.spans_shards(arguments):
            return total(self.ask_each(operation, arguments))
        scope = None if operation.route == "any" else self.scope_of(arguments)
        return self.ask_server_of(scope, operation, arguments)

    def _ask_until_found(self, operation: Operation, arguments: Arguments) -> Any:
        ask = partial(self.ask, operation=operation, arguments=arguments)
        return self.rerouting(lambda: first_answer(self.all(), ask, NotFoundError))

    def scope_of(self, arguments: Arguments) -> Scope:
        tenant = tenant_under(self.rights, arguments.get("tenant"))
        user = checked(
            Scope, tenant=tenant, user_id=user_under(self.rights, arguments.get("user_id"))
        )
        return user.or_space(arguments.get("space"))

    def ask(self, server: str, operation: Operation, arguments: Arguments) -> Any:
        with self.open(server, operation, arguments) as response, _readable(server):
            return operation.signature.result.validate_json(response.read())

    def ask_server_of(self, scope: Scope | None, operation: Operation, arguments: Arguments) -> Any:
        ask = partial(self.ask, operation=operation, arguments=arguments)
        return self.rerouting(lambda: first_answer(self.candidates(scope), ask, WrongOwnerError))

    def ask_each(self, operation: Operation, arguments: Arguments) -> list[Any]:
        """Asks every server. If a shard moves it starts over, so the call must be idempotent."""
        return self.rerouting(lambda: [self.ask(each, operation, arguments) for each in self.all()])

    def open(
        self, server: str, operation: Operation, arguments: Arguments
    ) -> AbstractContextManager[httpx2.Response]:
        headers = {}
        if operation.spans_shards(arguments) and (shards := self.all().get(server)):
            headers[EXPECTED_SHARDS] = ",".join(map(str, shards))
        return self._connection.open(
            server, operation.path, encode(arguments), headers=headers, no_timeout=operation.is_slow
        )


def first_answer(
    servers: Iterable[str], ask: Callable[[str], Result], passed_over: type[LorewellError]
) -> Result:
    """Asks one server after another. Only the last may raise `passed_over`."""
    *others, last = servers
    for server in others:
        with suppress(passed_over):
            return ask(server)
    return ask(last)


@contextmanager
def _readable(server: str) -> Iterator[None]:
    try:
        yield
    except ValidationError:
        raise LorewellError(
            f"The answer from {server} cannot be read. Check that it is Lorewell, of this release."
        ) from None
