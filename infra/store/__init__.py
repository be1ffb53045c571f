"""The store: DuckDB files in one folder, owned by one process."""

from lorewell.infra.store.store import Store

__all__ = ["Store"]
