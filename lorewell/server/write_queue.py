"""Orders the server's writes so that a user waits only for their own earlier ones."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import anyio

from lorewell.core.ingest.weight import HEAVY_CHARS, Writer, weights
from lorewell.http.signatures import Arguments
from lorewell.infra.write_priority import Places
from lorewell.schemas.api.access import Rights
from lorewell.schemas.errors import RateLimitError
from lorewell.server.limits import Lane, Result

MOST_OF_ONE_USER = 256
_MOST_IN_LINES = 4 * MOST_OF_ONE_USER


class WriteQueue:
    """Heavy writes have places of their own, and one user's calls stand in line for one place.

    A call for several users stands in no line, or they would all wait for the slowest. It leaves
    its place whenever it has to wait for a user's lock. Rows that may not wait skip the line.
    """

    def __init__(self, at_once: int) -> None:
        self._light = Lane(threads=128, queue=128), Places(at_once, heavy=False)
        self._heavy = Lane(threads=16, queue=128), Places(at_once, heavy=True)
        self._lines: dict[Writer, anyio.Lock] = {}
        self._in_line = Counter[Writer]()

    async def run(self, work: Callable[[], Result], rights: Rights, arguments: Arguments) -> Result:
        load = weights(_as_written(fields, rights) for fields in _rows_in(arguments))
        lane, places = self._heavy if max(load.values(), default=0) > HEAVY_CHARS else self._light
        in_place = places.working()(work)
        may_wait = all(row.may_wait for row in arguments.get("rows", ()))
        if may_wait and len(load) == 1 and (writer := next(iter(load))):
            async with self._turn_of(writer):
                return await lane.run(in_place)
        return await lane.run(in_place)

    @asynccontextmanager
    async def _turn_of(self, writer: Writer) -> AsyncIterator[None]:
        if self._in_line[writer] >= MOST_OF_ONE_USER:
            raise RateLimitError("This user has too many writes waiting.")
        if writer in self._lines and self._in_line.total() >= _MOST_IN_LINES:
            raise RateLimitError("The server has too many writes waiting.")
        self._in_line[writer] += 1
        try:
            async with self._lines.setdefault(writer, anyio.Lock()):
                yield
        finally:
            self._in_line[writer] -= 1
            if not self._in_line[writer]:
                del self._in_line[writer], self._lines[writer]


def _rows_in(arguments: Arguments) -> list[object]:
    if "rows" in arguments:
        return [row.data for row in arguments["rows"]]
    return list(arguments.get("events", [arguments]))


def _as_written(fields: object, rights: Rights) -> object:
    """A key's own tenant and user count, so that no key can fill a line that is not its own."""
    bound = {name: own for name in ("tenant", "user_id") if (own := getattr(rights, name))}
    return {**fields, **bound} if isinstance(fields, Mapping) else fields
