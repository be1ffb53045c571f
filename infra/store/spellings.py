"""Finds the scope that a caller's ids mean, however they are padded or their accents encoded.

New data goes under the plain spelling. Earlier releases took ids as they were spelled, and a
spelling that the store knows from then keeps its data, its tombstones and its keys.
"""

from lorewell.infra.store.control.api_keys import ApiKeyStore
from lorewell.infra.store.database import Database
from lorewell.infra.store.shards import Shards
from lorewell.schemas.events.event import Scope, is_same_id, plain_id

_SCOPES_HOLDING = " UNION ".join(
    f"SELECT body->'$.scope' FROM {table} "
    "WHERE contains(nfc_normalize(body->>'$.scope.user_id'), $1)"
    for table in ("accounts", "dead_letters")
)


class Spellings:
    def __init__(self, control: Database, shards: Shards, api_keys: ApiKeyStore) -> None:
        self._control, self._shards, self._api_keys = control, shards, api_keys

    def user(self, given: Scope) -> Scope:
        """It costs no query if the ids are plain."""
        *earlier, _ = given.spellings
        if not earlier:
            return given
        return next(filter(self._is_known, earlier), None) or self._plain(given)

    def space(self, user: Scope, name: str | None) -> Scope:
        """The space of that name in the user's tenant, or with no name the user."""
        given = user.or_space(name)
        if name is None or given.user_id == plain_id(given.user_id) or self._is_known(given):
            return given
        return user.or_space(plain_id(given.user_id))

    def tenant(self, given: str) -> str:
        if given == plain_id(given):
            return given
        users = "SELECT 1 FROM accounts WHERE (body->>'$.scope.tenant') = ? LIMIT 1"
        return given if self._shards.everywhere(users, given) else self._tenant_of_keys(given)

    def all_of(self, given: Scope) -> list[Scope]:
        """Every spelling of this user that is in use here. The one that `user` gives is first."""
        meant, plain = self.user(given), self._plain(given)
        if meant != plain and self._has_key(meant):
            return [meant]  # Its key must not come to reach any other.
        rows = self._shards.everywhere(_SCOPES_HOLDING, plain.user_id)
        stored = [Scope.model_validate_json(scope) for (scope,) in sorted(rows)]
        grants = (it for it in self._api_keys.grants() if is_same_id(it.user_id, plain.user_id))
        members = [Scope(tenant=it.tenant, user_id=it.user_id) for it in grants if it.user_id]
        same = (each for each in (*stored, *members) if self._plain(each) == plain)
        return list(dict.fromkeys([meant, plain, *same]))

    def _plain(self, scope: Scope) -> Scope:
        names = {"tenant": self._tenant_of_keys(scope.tenant), "user_id": plain_id(scope.user_id)}
        return scope.model_copy(update=names)

    def _tenant_of_keys(self, given: str) -> str:
        """A tenant that has a key stays apart, or the key would reach another tenant's data."""
        plain, keys = plain_id(given), self._api_keys.keys()
        is_apart = any(key.tenant == given for key in keys)
        return given if is_apart else plain

    def _has_key(self, scope: Scope) -> bool:
        keys = self._api_keys.keys()
        bound = {(key.tenant, key.user_id) for key in keys}
        return not scope.is_space and (scope.tenant, scope.user_id) in bound

    def _is_known(self, scope: Scope) -> bool:
        key, shards = scope.key, self._shards
        named = {"space" if scope.is_space else "user_id": scope.user_id}
        is_here = shards.number_of(key) in shards.holdings.held
        return bool(
            self._has_key(scope)
            or (is_here and shards.of(key).run("SELECT 1 FROM accounts WHERE scope = ?", key))
            or self._control.run("SELECT 1 FROM tombstones WHERE scope = ? LIMIT 1", key)
            or self._api_keys.grants(scope.tenant, **named)
        )
