"""Measures a model's loss and preference accuracy on rows that it was not trained on."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from lorewell.schemas.training.fine_tuning import HeldOutMeasures, Likelihood, Stage


class Scores(NamedTuple):
    examples: Sequence[Sequence[Likelihood]]
    pairs: Sequence[Sequence[Likelihood]]
    """For each pair, the likelihoods of the chosen reply and of the rejected one."""

    @property
    def margins(self) -> list[float]:
        return [chosen.log_probability - other.log_probability for chosen, other in self.pairs]


def measure(
    scores: Scores, after: Stage | None = None, earlier: Scores | None = None
) -> HeldOutMeasures:
    tokens = sum(reply.tokens for (reply,) in scores.examples)
    surprise = -sum(reply.log_probability for (reply,) in scores.examples)
    # Per token, because a sum would mostly tell which reply is shorter.
    leads = [chosen.per_token - rejected.per_token for chosen, rejected in scores.pairs]
    margins = zip(scores.margins, earlier.margins, strict=True) if earlier else ()
    return HeldOutMeasures(
        after=after,
        loss=surprise / tokens if tokens else None,
        preference_accuracy=_share_won(leads),
        reward_accuracy=_share_won([now - then for now, then in margins]),
    )


def _share_won(leads: Sequence[float]) -> float | None:
    return fmean(0.5 if lead == 0 else lead > 0 for lead in leads) if leads else None
