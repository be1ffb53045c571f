"""API keys with their rights, and users' grants to shared spaces."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import checked
from lorewell.schemas.events.event import Name, plain_id

KeyRole = Literal["publish", "read", "admin"]


def hash_of(secret: str) -> str:
    """Plain SHA-256: a secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"lw_{secrets.token_urlsafe(32)}"


class Rights(Frozen):
    roles: frozenset[KeyRole] = Field(min_length=1)
    """`admin` includes the other two."""
    tenant: Name | None
    """None stands for every tenant, and for the store as a whole."""
    user_id: Name | None = None
    """If set, the only user that the key can access."""

    @model_validator(mode="after")
    def _user_has_a_tenant(self) -> Self:
        if self.user_id and not self.tenant:
            raise ValueError("a key that is bound to a user needs a tenant")
        return self

    @property
    def is_operator(self) -> bool:
        return self.tenant is None and "admin" in self.roles


OPERATOR = Rights(roles=frozenset(["admin"]), tenant=None)


class ApiKey(Rights):
    """An API key as it is stored: a hash of its secret, never the secret itself."""

    id: str
    hash: str = Field(pattern=r"^[0-9a-f]{64}$", repr=False)
    name: str = ""
    created_at: AwareDatetime
    revoked_at: AwareDatetime | None = None


class NewKey(Frozen):
    key: ApiKey
    secret: str = Field(repr=False)
    """Shown only once, when the key is created."""

    @classmethod
    def draw(cls, **fields: object) -> Self:
        hashed = hash_of(secret := new_secret())
        key = checked(ApiKey, id=hashed[:12], hash=hashed, created_at=datetime.now(UTC), **fields)
        bound = {"tenant": key.tenant, "user_id": key.user_id}
        plain = {field: name and plain_id(name) for field, name in bound.items()}
        return cls(key=key.model_copy(update=plain), secret=secret)


class Grant(Frozen):
    """A member may read a space, and with `write` contribute to it."""

    tenant: Name
    space: Name
    user_id: Name | None
    """None stands for all the tenant's users."""
    write: bool = True
