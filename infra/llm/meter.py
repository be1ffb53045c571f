"""Counts the tokens that LLM calls spend, and stops at a cap."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lorewell.schemas.errors import TokenCapError


def overestimate_tokens(text: str) -> int:
    """On the high side for prose: a token for three ASCII characters, or for any other one."""
    return (len(text.encode(errors="replace")) + 2) // 3


class Meter:
    """One run's spending. Threads may share it."""

    def __init__(self, cap: int | None = None) -> None:
        self.cap = cap
        self.calls = 0
        self.prompt_tokens = 0
        self.completion_tokens = 0
        self._reserved = 0
        self._lock = threading.Lock()

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @contextmanager
    def reserve(self, most: int) -> Iterator[None]:
        """Hold back the most that a call can cost while it runs, or refuse the call."""
        with self._lock:
            if self.cap is not None and self.tokens + self._reserved + most > self.cap:
                raise TokenCapError(
                    f"The next LLM call could take {most:,} tokens, and {self.tokens:,} of the cap"
                    f" of {self.cap:,} are spent. Run again, or raise LOREWELL_LLM_TOKEN_CAP."
                )
            self._reserved += most
        try:
            yield
        finally:
            with self._lock:
                self._reserved -= most

    def record(self, prompt_tokens: int, completion_tokens: int) -> None:
        with self._lock:
            self.calls += 1
            self.prompt_tokens += prompt_tokens
            self.completion_tokens += completion_tokens
