"""Stores how far each consumer group has been read, and what Kafka deleted before that."""

from collections.abc import Mapping
from datetime import UTC, datetime

from lorewell.infra.store.database import Database
from lorewell.schemas.events.offsets import Losses


class Offsets:
    def __init__(self, control: Database) -> None:
        self._control = control
        self.losses = self._read_losses()
        """Kept in RAM, so that a health check with no key costs no query."""

    def of(self, reader: str) -> dict[int, int]:
        query = "SELECT partition, next FROM offsets WHERE reader = ?"
        return dict(self._control.run(query, reader))

    def put(self, reader: str, offsets: Mapping[int, int], lost: int, now: datetime) -> None:
        with self._control.transaction() as session:
            own = "reader = ? AND list_contains(?, partition)"
            session.run(f"DELETE FROM offsets WHERE {own}", reader, list(offsets))
            rows = [{"reader": reader, "partition": n, "next": at} for n, at in offsets.items()]
            session.insert("offsets", rows)
            if lost:
                session.run("INSERT INTO losses VALUES (?, ?)", now.timestamp(), lost)
        if lost:
            self.losses = self._read_losses()

    def clear(self) -> None:
        with self._control.transaction() as session:
            session.run("DELETE FROM offsets")

    def _read_losses(self) -> Losses:
        [(messages, last)] = self._control.run("SELECT sum(messages), max(at_time) FROM losses")
        return (
            Losses(messages=messages, last_at=datetime.fromtimestamp(last, UTC))
            if last
            else Losses()
        )
