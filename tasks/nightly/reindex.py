"""The reindex and reencode steps: keep search entries in line with the memories and the encoder."""

from functools import partial

from lorewell.recall.index.search_entries import entries_of
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import ChangeSet
from lorewell.tasks import isolation
from lorewell.tasks.services import Services, texts_of


def reindex(services: Services, scope: Scope) -> None:
    """Drops the unused search entries, and brings the user's FAISS index up to date."""
    services.store.user(scope).drop_unused_keys()
    services.indexes.warm(scope)


def on_old_encoder(services: Services) -> list[Scope]:
    if not services.store.has_users():
        return []
    stamp = services.encoders.configured().stamp
    return [each.scope for each in services.store.states_off_encoder(stamp.identity, stamp.width)]


def reencode(services: Services, scope: Scope) -> None:
    """Encodes all of a user's texts again. The old vectors serve until one commit swaps them."""
    user, encoder = services.store.user(scope), services.encoders.configured()
    ledger = user.ledger()
    keys = entries_of(texts_of(ledger.claims, ledger.memories, user.saved_values()), encoder)
    with services.store.user_lock(scope):
        user_state, ledger = user.user_state(), user.ledger()
        if user_state.version == 0:  # Erased meanwhile.
            return
        texts = texts_of(ledger.claims, ledger.memories, user.saved_values())
        keys = {name: keys[name] for name in keys.keys() & texts}
        keys |= entries_of({name: texts[name] for name in texts.keys() - keys}, encoder)
        swapped = user_state.model_copy(update={"encoder": encoder.stamp})
        user.apply(ChangeSet(swapped, keys=keys, replaces_keys=True))
    services.indexes.forget(scope)


def reencode_everyone(services: Services) -> int:
    """Encodes the users on an old encoder, so that a rerun resumes. With none, it encodes all."""
    scopes = on_old_encoder(services) or [
        user_state.scope for user_state in services.store.user_states()
    ]
    isolation.for_each(scopes, partial(reencode, services))
    services.store.compact()
    return len(scopes)
