"""Keeping each user's vectors and FAISS file in step with their memories and the encoder."""

from lorewell.schemas.event import Scope
from lorewell.schemas.storage import ChangeSet
from lorewell.tasks.services import Services, encoded, texts_of


def reindex(services: Services, scope: Scope) -> None:
    """Adds what changed to the index, and saves it."""
    services.store.user(scope).drop_unused_vectors()
    with services.shelves.open(scope) as shelf:
        shelf.save()


def on_old_encoder(services: Services) -> list[Scope]:
    if not services.store.has_users():
        return []
    stamp = services.encoders.configured().stamp
    return [each.scope for each in services.store.accounts_off_encoder(stamp.identity, stamp.width)]


def reencode(services: Services, scope: Scope) -> None:
    """Encodes all of a user's texts again. The old vectors serve until one commit swaps them."""
    user, encoder = services.store.user(scope), services.encoders.configured()
    ledger = user.ledger()
    vectors = encoded(texts_of(ledger.claims, ledger.memories), encoder.encode)
    with services.store.turn(scope):
        account, ledger = user.account(), user.ledger()
        texts = texts_of(ledger.claims, ledger.memories)
        vectors |= encoded({name: texts[name] for name in texts.keys() - vectors}, encoder.encode)
        swapped = account.model_copy(update={"encoder": encoder.stamp})
        user.apply(ChangeSet(swapped, vectors=vectors, replaces_vectors=True))
    services.shelves.forget(scope)
    reindex(services, scope)


def reencode_everyone(services: Services) -> int:
    """After a change of encoder, only those who still need it, so that a rerun resumes."""
    scopes = on_old_encoder(services) or [account.scope for account in services.store.accounts()]
    for scope in scopes:
        reencode(services, scope)
    return len(scopes)
