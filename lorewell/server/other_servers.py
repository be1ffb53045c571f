"""Asks the server that holds a shared space, on behalf of a request's caller."""

import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from lorewell.http.backend.connection import Connection
from lorewell.http.operations import OPERATIONS
from lorewell.http.signatures import encode
from lorewell.schemas.api.access import hash_of
from lorewell.schemas.errors import AccessError, validating
from lorewell.schemas.recall.prompt import SharedMemories
from lorewell.service.spaces import ask_as_caller

_TIMEOUT_SECONDS = 3
"""Less than `wrap` waits by default, so that a server that hangs costs a chat only its spaces."""


class OtherServers:
    def __init__(self, local_key_hash: str, own_key: str | None) -> None:
        self._local_key_hash, self._own_key = local_key_hash, own_key
        self._connection = Connection(None, _TIMEOUT_SECONDS)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def asked_with(self, secret: str) -> Iterator[None]:
        token = ask_as_caller.set(partial(self._ask, secret))
        try:
            yield
        finally:
            ask_as_caller.reset(token)

    def _ask(self, secret: str, server: str, arguments: Mapping[str, object]) -> SharedMemories:
        path, body = OPERATIONS["shared_memories"].path, encode(arguments)
        headers = {"Authorization": f"Bearer {self.key_for(secret)}"}
        with self._connection.open(server, path, body, headers=headers) as response, validating():
            return SharedMemories.model_validate_json(response.read())

    def key_for(self, secret: str) -> str:
        """The folder's key opens this server only, and is sent to no other."""
        if not hmac.compare_digest(hash_of(secret), self._local_key_hash):
            return secret
        if self._own_key is None:
            raise AccessError("It is on another server, which needs a key: set LOREWELL_API_KEY.")
        return self._own_key
