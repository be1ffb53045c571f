"""What the server's routes share: the open store, API keys, thread pools, metrics and health."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from lorewell.client import Lorewell
from lorewell.http.internal import InternalService
from lorewell.http.operations import Operation, Pace
from lorewell.schemas.api.access import hash_of
from lorewell.schemas.api.health import Health
from lorewell.schemas.errors import LorewellError, WrongOwnerError
from lorewell.server.background_jobs import BackgroundJobs
from lorewell.server.limits import Lane
from lorewell.server.metrics import Metrics
from lorewell.server.other_servers import OtherServers
from lorewell.server.write_queue import WriteQueue
from lorewell.settings import Settings, reveal

_LOSS_SHOWN_FOR = timedelta(days=1)


class ServerState:
    def __init__(self, well: Lorewell, settings: Settings, *, local_key: str) -> None:
        self.well = well
        self.settings = settings
        self.services = well._services
        self.store = self.services.store
        self.api_keys = self.store.api_keys
        self.peer = InternalService(self.services)
        self.local_key_hash = hash_of(local_key)
        self.others = OtherServers(self.local_key_hash, reveal(settings.api_key))
        self.metrics = Metrics()
        self.jobs = BackgroundJobs(self.services, self.metrics, settings.llm_interval)
        self.lanes: dict[Pace, Lane] = {
            "read": Lane(threads=16, queue=1024),
            "wait": Lane(threads=128, queue=0),
            "slow": Lane(threads=8, queue=256),
        }
        # Writes are bound by the processor, so more of them at once would only slow recalls.
        self.writes = WriteQueue(at_once=max(2, (os.cpu_count() or 1) // 2))

    @contextmanager
    def spanning(self, operation: Operation, expected: str | None) -> Iterator[None]:
        """Wraps a call that goes to every server, so that a shard move cannot make it miss one.

        `expected` lists the shards that the caller thinks this server holds.
        """
        with self.store.shards.staying() as holdings:
            held = ",".join(map(str, sorted(holdings.held)))
            holds_all = len(holdings.held) == len(holdings.shard_map.shards)
            if expected is None and not holds_all:
                raise WrongOwnerError(
                    f"`{operation.name}` must reach every server. Use the Python client, or send "
                    "it to each with the header that the manual describes."
                )
            if expected is not None and expected != held:
                raise WrongOwnerError("This server holds other shards now. See /v1/directory.")
            yield

    def problems(self) -> list[str]:
        leaving, sender = self.store.shards.holdings.leaving, self.services.change_sender
        return [
            *self.store.failures(),
            *self.jobs.problems.values(),
            *filter(None, [sender.problem if sender else None]),
            *self._recent_loss(),
            *(f"The move of shard {shard} is unfinished." for shard in sorted(leaving)),
        ]

    def health(self) -> Health:
        problems, status, unsent = self.problems(), None, None
        try:
            status = self.store.status(datetime.now(UTC))
            if sender := self.services.change_sender:
                unsent = sender.unsent()
        except LorewellError as error:
            problems.append(str(error))
        return Health(
            status="degraded" if problems else "ok",
            problems=tuple(dict.fromkeys(problems)),
            store=status,
            kafka_lag=self.jobs.kafka_lag,
            kafka_lost=self.store.offsets.losses.messages or None,
            unsent_changes=unsent,
        )

    def _recent_loss(self) -> Iterator[str]:
        losses = self.store.offsets.losses
        if losses.last_at and datetime.now(UTC) - losses.last_at < _LOSS_SHOWN_FOR:
            yield (
                f"Kafka has deleted {losses.messages:,} messages before they were stored, last at "
                f"{losses.last_at:%H:%M} UTC. Send them again, and lengthen the topic's retention."
            )
