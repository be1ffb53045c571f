"""`Shard`: the database of some of the users, and the counter that orders their changes."""

from itertools import count
from pathlib import Path

from lorewell.infra.store.database import Cursor, Database, migrations


class Shard(Database):
    def __init__(self, path: Path, number: int, memory_mb: int) -> None:
        super().__init__(path, migrations("shard"), memory_mb)
        self.number = number
        self.folder = path.parent
        try:
            # It need not be stored, as no row leaves the feed without a later one entering it.
            self._positions = count(self.read(last_position) + 1)
        except BaseException:
            self.close()
            raise

    def next_position(self) -> int:
        """Call it in a transaction. One runs at a time, so positions are committed in order."""
        return next(self._positions)


def last_position(session: Cursor, at_least: int = 0) -> int:
    """0 if the feed has not come that far. A high `at_least` spares most of the scan."""
    [(last,)] = session.run(
        "SELECT coalesce(max(position), 0) FROM "
        "(SELECT position FROM changes UNION ALL SELECT position FROM feed_notices) "
        "WHERE position >= ?",
        at_least,
    )
    return int(last)
