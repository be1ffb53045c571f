"""Masks the answers whose question for a secret is already stored, or later in their batch."""

from collections.abc import Sequence

from lorewell.core.ingest.secret_answers import (
    ANSWERED_WITHIN,
    as_secret,
    asks_for_secret,
    masked_row,
)
from lorewell.core.ingest.validation import fingerprint_of
from lorewell.infra.store.user import UserStore
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.events.rows import Row

Arrival = tuple[Row, LoggedEvent]


def with_answers_masked(user: UserStore, arrivals: Sequence[Arrival]) -> list[Arrival]:
    """Reads the store only if some turn could be a bare secret."""
    times = [event.occurred_at for _, event in arrivals if _may_answer(event)]
    if not times:
        return list(arrivals)
    stored = user.replies_between(min(times) - ANSWERED_WITHIN, max(times))
    replies = [*stored, *(event for _, event in arrivals if event.role == "assistant")]
    return [
        (masked_row(row), _masked(event))
        if _may_answer(event) and asks_for_secret(_question_before(event, replies))
        else (row, event)
        for row, event in arrivals
    ]


def _may_answer(event: LoggedEvent) -> bool:
    return event.role == "user" and as_secret(event.content) != event.content


def _question_before(answer: LoggedEvent, replies: Sequence[LoggedEvent]) -> str:
    earlier = (
        (reply.occurred_at, reply.content)
        for reply in replies
        if reply.content
        and reply.session_id == answer.session_id
        and reply.occurred_at <= answer.occurred_at <= reply.occurred_at + ANSWERED_WITHIN
    )
    return max(earlier, default=(None, ""))[1]


def _masked(event: LoggedEvent) -> LoggedEvent:
    masked = event.model_copy(update={"content": as_secret(event.content)})
    # A short password could be guessed from its hash.
    return masked.model_copy(update={"fingerprint": fingerprint_of(masked)})
