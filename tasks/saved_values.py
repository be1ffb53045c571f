"""Writes and searches one user's saved values."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from lorewell.core.memory.saved_values import matcher, written
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.saved_values import FoundValue, ValueQuery, ValueWrite
from lorewell.schemas.memory.storage import ChangeSet, Records
from lorewell.tasks.services import Services
from lorewell.tasks.similarity import cosines


def put(services: Services, scope: Scope, writes: Iterable[ValueWrite], now: datetime) -> None:
    """One transaction, in which the last write to each saved value wins."""
    user, last = services.store.user(scope), {write.id: write for write in writes}
    with services.store.user_lock(scope):
        user_state, stored = user.user_state(), {each.id: each for each in user.saved_values(last)}
        # A microsecond each keeps the order of the writes.
        saved_values = tuple(
            written(write, stored.get(name), now + timedelta(microseconds=at))
            for at, (name, write) in enumerate(last.items())
            if write.value is not None
        )
        if saved_values or stored:
            removed = {"saved_values": tuple(name for name in stored if last[name].value is None)}
            services.commit(
                ChangeSet(user_state, Records(saved_values=saved_values), removed=removed)
            )


def search(services: Services, scope: Scope, asked: ValueQuery) -> list[FoundValue]:
    passes = matcher(asked.filter or {})
    saved_values = services.store.user(scope).saved_values(prefix=asked.prefix)
    saved_values.sort(key=lambda each: each.created_at, reverse=True)
    since = {each.namespace: each.created_at for each in saved_values}
    wanted = [each for each in saved_values if passes(each.value)]
    texts = (text for each in wanted for text in each.passages)
    scores = cosines(services, scope, asked.query, texts) if asked.query else {}
    found = (
        FoundValue(
            saved=each,
            score=max((scores[text] for text in each.passages if text in scores), default=None),
            namespace_since=since[each.namespace],
        )
        for each in wanted
    )
    return sorted(found, key=lambda each: each.rank)[asked.offset : asked.offset + asked.limit]
