"""Retention: removing the raw events that have outlived it, and carrying their facts forward."""

from datetime import datetime

from lorewell.core.revision import with_events_expired
from lorewell.schemas.event import Scope
from lorewell.tasks.revise import revise
from lorewell.tasks.services import Services


def expire(services: Services, scope: Scope, horizon: datetime, now: datetime) -> int:
    """Returns how many events went."""
    user = services.store.user(scope)
    with services.store.turn(scope):
        account, before = user.account(), user.records()
        left = with_events_expired(before, horizon)
        if expired := len(before.events) - len(left.events):
            revise(services, account, before, left, now, purge=True)
    return expired
