"""The store: DuckDB files in one folder, which one process has open at a time."""

from lorewell.infra.store.store import Store

__all__ = ["Store"]
