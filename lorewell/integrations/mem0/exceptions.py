"""The errors of `mem0.exceptions` that a program for mem0's `Memory` may catch."""

from typing import Any


class MemoryError(Exception):
    """mem0's name for its base class, which hides Python's own."""

    def __init__(
        self,
        message: str,
        error_code: str,
        details: dict[str, Any] | None = None,
        suggestion: str | None = None,
        debug_info: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.error_code, self.suggestion = message, error_code, suggestion
        self.details, self.debug_info = details or {}, debug_info or {}


class ValidationError(MemoryError):
    """`add` was given no id, an unknown `memory_type`, or something other than messages."""


class AuthenticationError(MemoryError):
    """The server refused the key, or the key may not do this."""


class RateLimitError(MemoryError):
    """The key is over its rate limit, or the server is overloaded."""


class EmbeddingError(MemoryError):
    """The encoder cannot be loaded."""


class VectorStoreError(MemoryError):
    """The store or its server failed. Lorewell's own error is the cause."""


class DatabaseError(MemoryError):
    """Never raised: there is no second database."""


class LLMError(MemoryError):
    """Never raised: turns wait in a queue while the LLM is down."""


class MemoryNotFoundError(MemoryError):
    """Never raised: as in mem0, an unknown id is a ValueError."""
