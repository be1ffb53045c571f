"""Long-term memory for LLM products, run as a data pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorewell.client import Lorewell
    from lorewell.schemas.errors import (
        EncoderError,
        InvalidInputError,
        LorewellError,
        NewerFormatError,
        NotFoundError,
        StoreInUseError,
        TransientError,
    )
    from lorewell.schemas.event import Event

__all__ = [
    "EncoderError",
    "Event",
    "InvalidInputError",
    "Lorewell",
    "LorewellError",
    "NewerFormatError",
    "NotFoundError",
    "StoreInUseError",
    "TransientError",
]


def __getattr__(name: str) -> object:
    """Imports on first use, so that `lorewell --help` does not wait for DuckDB and FAISS."""
    if name not in __all__:
        raise AttributeError(f"module 'lorewell' has no attribute {name!r}")
    home = {"Lorewell": "client", "Event": "schemas.event"}.get(name, "schemas.errors")
    return getattr(import_module(f"lorewell.{home}"), name)
