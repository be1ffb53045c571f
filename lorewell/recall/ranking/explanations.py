"""Why a memory got its score: each signal's share, beside a typical candidate for that query.

The shares are integrated gradients (Sundararajan et al. 2017). With one hidden layer they have a
closed form, and they add up to exactly the difference in log-odds.
"""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean

import numpy as np

from lorewell.recall.rendering.matches import Match
from lorewell.schemas.api.console import Push, Reasons
from lorewell.schemas.ranker import Weights

Named = Mapping[str, float]

# A score has four decimals, so beyond this its log-odds would be mostly rounding.
_FURTHEST = 7


def typical_of(matches: Iterable[Match]) -> Named:
    """The mean of each signal, over the candidates behind these explained matches."""
    signals = {each.candidate: each.explanation.signals for each in matches if each.explanation}
    candidates = [each for each in signals.values() if each]
    return {name: fmean(each[name] for each in candidates) for name in next(iter(candidates), {})}


def reasons_for(score: float, signals: Named, typical: Named, weights: Weights) -> Reasons:
    """With no signals, a rule alone brought the memory up."""
    if not signals:
        return Reasons(pushes=[], by_rules=0)
    own, usual = (
        np.array([values.get(name, 0) for name in weights.signals]) for values in (signals, typical)
    )
    hidden = np.array(weights.hidden).reshape(-1, len(own))
    start, end = (hidden @ values + weights.hidden_bias for values in (usual, own))
    # For how much of the way from the typical candidate to this one each unit is switched on.
    on = (end.clip(0) + start.clip(0)) / (abs(end) + abs(start)).clip(1e-12)
    shares = (own - usual) * (weights.linear + (on * weights.output) @ hidden)
    ranked = weights.bias + own @ weights.linear + end.clip(0) @ weights.output
    pushes = [
        Push(signal=name, value=value, typical=mean, log_odds=share)
        for name, value, mean, share in zip(weights.signals, own, usual, shares, strict=True)
        if abs(share) > 1e-6
    ]
    return Reasons(
        pushes=sorted(pushes, key=lambda push: -abs(push.log_odds)),
        by_rules=_within_reach(_log_odds(score)) - _within_reach(ranked),
    )


def _log_odds(score: float) -> float:
    return math.log(max(score, 1e-9) / max(1 - score, 1e-9))


def _within_reach(log_odds: float) -> float:
    return min(max(log_odds, -_FURTHEST), _FURTHEST)
