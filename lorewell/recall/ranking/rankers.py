"""Turning signals into log-odds, by a tenant's weights, the shipped ones or the unfitted ones."""

from typing import NamedTuple

from lorewell.infra.store import Store
from lorewell.recall.ranking.models import UNFITTED, models_for
from lorewell.recall.ranking.network import Ranker


class _Own(NamedTuple):
    """A tenant's lineage, as far as serving needs it."""

    ranker: Ranker | None
    adjusts_default: bool
    ranker_epoch: int


class Rankers:
    def __init__(self, store: Store, *, fitted: bool) -> None:
        self._store = store
        self._unfitted = None if fitted else Ranker(UNFITTED)
        self._known: dict[str, tuple[int, _Own]] = {}

    def serving(self, tenant: str, encoder: str) -> Ranker:
        own, default = self._own(tenant), self.default(encoder)
        if own.ranker is None or own.ranker.weights.encoder not in (None, encoder):
            return default
        # An adjustment of an earlier release's default is blind to today's signals.
        is_outdated = own.adjusts_default and not default.reads_only(own.ranker.weights.signals)
        return default if is_outdated else own.ranker

    def default(self, encoder: str) -> Ranker:
        return self._unfitted or models_for(encoder).ranker

    def ranker_epoch(self, tenant: str) -> int:
        return self._own(tenant).ranker_epoch

    def _own(self, tenant: str) -> _Own:
        changes, known = self._store.lineages.changes, self._known.get(tenant)
        if known is None or known[0] != changes:
            lineage = self._store.lineages.of(tenant)
            version = lineage.current
            ranker = Ranker(lineage.weights[version.number]) if version else None
            adjusts_default = version is not None and version.base == 0
            known = self._known[tenant] = (
                changes,
                _Own(ranker, adjusts_default, lineage.ranker_epoch),
            )
        return known[1]
