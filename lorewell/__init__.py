"""Long-term memory for LLM products, run as a data pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorewell.client import AsyncLorewell, Lorewell
    from lorewell.discovery import connect
    from lorewell.schemas.errors import (
        AccessError,
        DiskFullError,
        EncoderError,
        InvalidInputError,
        LorewellError,
        NewerFormatError,
        NotFoundError,
        RateLimitError,
        StoreInUseError,
        TransientError,
    )
    from lorewell.schemas.events.event import Event
    from lorewell.schemas.memory.fact_types import FactType

__all__ = [
    "AccessError",
    "AsyncLorewell",
    "DiskFullError",
    "EncoderError",
    "Event",
    "FactType",
    "InvalidInputError",
    "Lorewell",
    "LorewellError",
    "NewerFormatError",
    "NotFoundError",
    "RateLimitError",
    "StoreInUseError",
    "TransientError",
    "connect",
]

_HOMES = {
    "AsyncLorewell": "client",
    "Event": "schemas.events.event",
    "FactType": "schemas.memory.fact_types",
    "Lorewell": "client",
    "connect": "discovery",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that `lorewell --help` does not wait for DuckDB and FAISS."""
    if name not in __all__:
        raise AttributeError(f"module 'lorewell' has no attribute {name!r}")
    return getattr(import_module(f"lorewell.{_HOMES.get(name, 'schemas.errors')}"), name)
