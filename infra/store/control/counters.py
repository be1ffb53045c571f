"""Counters for the flywheel's report, by name and period. They identify no user."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta

from lorewell.infra.store.database import Cursor, Database
from lorewell.schemas.flywheel.reports import Counts

OPEN = "open"
"""The period since the flywheel last ran."""
EVER = "ever"
_KEPT = timedelta(days=400)
_UNPURGED = "erasures awaiting a purge"


class Counters:
    def __init__(self, control: Database) -> None:
        self._control = control

    def add(self, counts: Mapping[str, int], period: str = OPEN) -> None:
        if any(counts.values()):
            with self._control.transaction() as session:
                _add(session, period, counts)

    def amend(self, changes: Mapping[str, Mapping[str, int]]) -> None:
        """Adds amounts, which may be negative, to the counts of several periods at once."""
        if changes:
            with self._control.transaction() as session:
                for period, counts in changes.items():
                    _add(session, period, counts)
                # What is taken back may be too old to be kept, or counted at another server.
                session.run("DELETE FROM tallies WHERE amount <= 0")

    def of(self, period: str) -> Counts:
        return _of(self._control, period)

    def close(self, day: date) -> None:
        """Moves the open period's counts to `day`, and drops the days that are too old."""
        with self._control.transaction() as session:
            _add(session, day.isoformat(), _of(session, OPEN))
            query = "DELETE FROM tallies WHERE period = ? OR period < ?"
            session.run(query, OPEN, (day - _KEPT).isoformat())

    def by_day(self) -> dict[date, Counts]:
        days: defaultdict[date, Counts] = defaultdict(dict)
        query = "SELECT period, name, amount FROM tallies WHERE period NOT IN (?, ?)"
        for day, name, amount in self._control.run(query, OPEN, EVER):
            days[date.fromisoformat(day)][name] = amount
        return dict(days)

    def count_erasure(self) -> None:
        with self._control.transaction() as session:
            _add(session, OPEN, {"erasures": 1})
            _add(session, EVER, {_UNPURGED: 1})

    def unpurged(self) -> int:
        return self.of(EVER).get(_UNPURGED, 0)

    def count_purged(self, erasures: int) -> None:
        with self._control.transaction() as session:
            # Two concurrent purges may both have counted the same erasures.
            erasures = min(erasures, _of(session, EVER).get(_UNPURGED, 0))
            _add(session, OPEN, {"erasures completed": erasures})
            _add(session, EVER, {_UNPURGED: -erasures})


def _of(session: Cursor | Database, period: str) -> Counts:
    return dict(session.run("SELECT name, amount FROM tallies WHERE period = ?", period))


def _add(session: Cursor, period: str, counts: Mapping[str, int]) -> None:
    session.run(
        "INSERT INTO tallies SELECT ?, unnest(?::VARCHAR[]), unnest(?::BIGINT[]) "
        "ON CONFLICT DO UPDATE SET amount = amount + excluded.amount",
        period,
        list(counts),
        list(counts.values()),
    )
