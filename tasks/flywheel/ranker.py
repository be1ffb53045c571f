"""Refits a tenant's ranker on feedback, and tests it against the current one."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from lorewell.core.flywheel import refit
from lorewell.core.lifecycle.tombstones import opted_out
from lorewell.recall.ranking.network import Features, Ranker
from lorewell.schemas.base import digest
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.ranker import Evidence, Judgement, Trial, Weights
from lorewell.tasks.services import Services

_MAX_RECALLS_PER_USER = 200
_MAX_RECALLS_PER_SERVER = 10_000


def evidence(services: Services, tenant: str) -> Evidence:
    store, encoder = services.store, services.encoders.configured().stamp.identity
    lineage = store.lineages.of(tenant)
    # Refits start from the base weights, so an erased user's feedback is gone from the next one.
    base = lineage.weights.get(lineage.current.base) if lineage.current else None
    default = services.recaller.rankers.default(encoder)
    if base is None or base.encoder not in (None, encoder):
        base = default.weights
    approved = store.feedback_queries.approved_recalls(
        tenant, _MAX_RECALLS_PER_USER, _MAX_RECALLS_PER_SERVER
    )
    unwilling = opted_out(store.feedback_queries.tombstones({user for user, _ in approved}))
    return Evidence(
        base=base.model_copy(update={"encoder": encoder}),
        ranker_epoch=lineage.ranker_epoch,
        last_trial=lineage.last_trial,
        judgements=tuple(
            _judgement(user, recall)
            for user, recall in approved
            if recall.encoder == encoder and user not in unwilling
            # An earlier release may have logged other signals.
            if recall.signals and default.reads_only(Features.unpacked(recall.signals).names)
        ),
    )


def try_refit(
    tenant: str, parts: Sequence[Evidence], now: datetime
) -> tuple[Trial, Weights | None] | None:
    """The trial, with the new weights if they won. None if there is no new evidence."""
    lead = parts[0]
    # Where all items or the only one were approved, no order is better than another.
    judgements = [each for part in parts for each in part.judgements if len({*each.approval}) > 1]
    recent = [each for each in judgements if each.ranker_epoch == lead.ranker_epoch]
    basis = digest(lead.ranker_epoch, sorted((each.signals, each.approval) for each in judgements))
    if not recent or (lead.last_trial and lead.last_trial.basis == basis):
        return None
    users = len({each.user for each in recent})
    trial = Trial(
        tenant=tenant,
        at=now,
        promoted=False,
        reason=f"A trial takes {refit.LEAST_RECALLS} recalls of {refit.LEAST_USERS} users.",
        recalls=len(recent),
        users=users,
        basis=basis,
    )
    if users < refit.LEAST_USERS or len(recent) < refit.LEAST_RECALLS:
        return trial, None
    names = Features.unpacked(recent[-1].signals).names
    ranker = Ranker(lead.base)
    cases = [_case(each, names, ranker, lead.ranker_epoch) for each in judgements]
    result = refit.held_out(cases)
    reason = "Better on held-out users." if result.is_a_win else "No gain beyond noise."
    figures = {name: round(value, 3) for name, value in result._asdict().items()}
    trial = trial.model_copy(update={"promoted": result.is_a_win, "reason": reason, **figures})
    return trial, refit.fit(cases).applied(lead.base, names) if result.is_a_win else None


def _judgement(user: str, recall: LoggedRecall) -> Judgement:
    approval: dict[int, float] = {}
    for item in recall.items:
        if item.column is not None:
            approval[item.column] = max(approval.get(item.column, 0), item.approval)
    return Judgement(
        user=user,
        signals=recall.signals,
        approval=tuple(approval.values()),
        ranker_epoch=recall.ranker_epoch,
    )


def _case(
    judgement: Judgement, names: Sequence[str], base: Ranker, ranker_epoch: int
) -> refit.Case:
    signals = Features.unpacked(judgement.signals)
    known, nothing = dict(zip(*signals, strict=True)), np.zeros(len(judgement.approval))
    return refit.Case(
        user=judgement.user,
        signals=np.column_stack([known.get(name, nothing) for name in names]).astype(float),
        base=base.log_odds(signals).astype(float),
        approval=np.array(judgement.approval),
        is_recent=judgement.ranker_epoch == ranker_epoch,
    )
