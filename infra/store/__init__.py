"""The store: DuckDB files in one folder, which one process has open at a time."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorewell.infra.store.store import Store

__all__ = ["Store"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that finding a folder's server does not wait for DuckDB."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lorewell.infra.store.store import Store

    return Store
