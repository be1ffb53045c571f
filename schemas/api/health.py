"""The status of a write, and the health of a server."""

from typing import Literal

from lorewell.schemas.base import Frozen
from lorewell.schemas.reports import StoreStatus


class WriteStatus(Frozen):
    state: Literal["unknown", "stored", "done", "failed"]
    """`unknown`: not here yet, or erased. `stored`: recallable, and waiting for the LLM."""
    letter_id: str | None = None
    """For `failed`: the dead letter to replay."""
    cause: str | None = None


class Health(Frozen):
    """A server's health. A key that does not cover every tenant sees only `status`."""

    status: Literal["ok", "degraded"]
    problems: tuple[str, ...] | None = None
    store: StoreStatus | None = None
    kafka_lag: int | None = None
    kafka_lost: int | None = None
    """All the messages that Kafka has deleted before they were stored."""
    unsent_changes: int | None = None
    """Items of the feed that this server has yet to send to Kafka. None if it sends none."""
