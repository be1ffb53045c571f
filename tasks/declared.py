"""`DeclaredTypes`: the readers for each tenant's current schema."""

from functools import lru_cache, partial

from lorewell.core.declared.extractor import DeclaredExtractor
from lorewell.core.declared.finder import TypeFinder
from lorewell.core.declared.withholding import Withholder
from lorewell.infra.store import Store
from lorewell.schemas.ports import Extractor, Labeller

_CACHED_SCHEMAS = 64


class DeclaredTypes:
    def __init__(self, store: Store, labeller: Labeller) -> None:
        self._store = store
        self._finder = lru_cache(_CACHED_SCHEMAS)(partial(TypeFinder, labeller=labeller))

    def extractor(self, tenant: str, general: Extractor) -> Extractor:
        schema = self._store.schemas.current(tenant)
        if schema is None or all(each.never_stored for each in schema.types):
            return general
        return DeclaredExtractor(general, schema, self._finder(schema.types))

    def withholder(self, tenant: str, *quotes: str) -> Withholder | None:
        """None if the tenant stores everything."""
        schema = self._store.schemas.current(tenant)
        if schema is None or not schema.withholds:
            return None
        return Withholder(schema, self._finder(schema.types), quotes)

    def storable(self, tenant: str, text: str) -> str:
        withholder = self.withholder(tenant)
        return withholder.text(text) if withholder else text
