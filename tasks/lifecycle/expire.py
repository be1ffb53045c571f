"""Retention: removes expired events and logged recalls, and keeps the events' facts."""

from datetime import datetime

from lorewell.core.lifecycle.revision import with_events_expired
from lorewell.schemas.events.event import Scope
from lorewell.tasks.lifecycle.revise import revise
from lorewell.tasks.services import Services


def expire_recalls(services: Services, now: datetime) -> None:
    """A query is a user's words, so it is never kept for longer than an event."""
    periods = (
        services.recall_retention,
        max(services.recall_retention, services.judged_recall_retention),
    )
    services.store.feedback_queries.expire_recalls(
        *(now - min(p, services.retention or p) for p in periods)
    )


def expire(services: Services, scope: Scope, horizon: datetime, now: datetime) -> int:
    """Removes the user's events from before `horizon`, and returns how many."""
    user = services.store.user(scope)
    with services.store.user_lock(scope):
        user_state, before = user.user_state(), user.records()
        left = with_events_expired(before, horizon)
        if expired := len(before.events) - len(left.events):
            revise(services, user_state, before, left, now, purge=True)
    return expired
