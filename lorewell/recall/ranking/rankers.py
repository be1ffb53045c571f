"""Chooses a tenant's ranker: its own refitted one, the shipped one or the unfitted one."""

from typing import NamedTuple

from lorewell.infra.store import Store
from lorewell.recall.ranking.models import UNFITTED, models_for
from lorewell.recall.ranking.network import Ranker


class _TenantRanker(NamedTuple):
    """The cached part of a tenant's lineage that recall needs."""

    ranker: Ranker | None
    adjusts_default: bool
    ranker_epoch: int


class Rankers:
    def __init__(self, store: Store, *, fitted: bool) -> None:
        self._store = store
        self._unfitted = None if fitted else Ranker(UNFITTED)
        self._known: dict[str, tuple[int, _TenantRanker]] = {}

    def serving(self, tenant: str, encoder: str) -> Ranker:
        own, default = self._own(tenant), self.default(encoder)
        if own.ranker is None or own.ranker.weights.encoder not in (None, encoder):
            return default
        # Weights adjusted from an earlier release's default lack the signals added since.
        is_outdated = own.adjusts_default and not default.reads_only(own.ranker.weights.signals)
        return default if is_outdated else own.ranker

    def default(self, encoder: str) -> Ranker:
        return self._unfitted or models_for(encoder).ranker

    def ranker_epoch(self, tenant: str) -> int:
        return self._own(tenant).ranker_epoch

    def _own(self, tenant: str) -> _TenantRanker:
        changes, known = self._store.lineages.changes, self._known.get(tenant)
        if known is None or known[0] != changes:
            lineage = self._store.lineages.of(tenant)
            version = lineage.current
            ranker = Ranker(lineage.weights[version.number]) if version else None
            adjusts_default = version is not None and version.base == 0
            known = self._known[tenant] = (
                changes,
                _TenantRanker(ranker, adjusts_default, lineage.ranker_epoch),
            )
        return known[1]
