"""Compares a query with texts whose vectors are stored."""

from collections.abc import Iterable

from lorewell.core.ingest.scrub import scrub_text
from lorewell.recall.index.search_entries import vectors_in
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.memories import text_id
from lorewell.tasks.services import Services


def cosines(services: Services, scope: Scope, query: str, texts: Iterable[str]) -> dict[str, float]:
    """By text. One that has been erased meanwhile is left out."""
    user, by_id = services.store.user(scope), {text_id(text): text for text in texts}
    user_state, entries = user.user_state(), user.keys(by_id)
    if not entries:
        return {}
    if user.user_state().encoder != user_state.encoder:  # A reindex came between the reads.
        return cosines(services, scope, query, by_id.values())
    [vector] = services.encoders.serving(user_state).encode([scrub_text(query)])
    found = vectors_in(list(entries.values())) @ vector
    return dict(zip(map(by_id.__getitem__, entries), found.tolist(), strict=True))
