"""Explains a score: how much each signal adds, compared with the query's typical candidate.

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
_MAX_LOG_ODDS = 7


def typical_of(matches: Iterable[Match]) -> Named:
    """The mean of each signal, over the candidates behind these explained matches."""
    signals = {each.candidate: each.explanation.signals for each in matches if each.explanation}
    candidates = [each for each in signals.values() if each]
    return {name: fmean(each[name] for each in candidates) for name in next(iter(candidates), {})}


def reasons_for(score: float, signals: Named, typical: Named, weights: Weights) -> Reasons:
    """Splits a score into the signals' shares. A memory found by a rule alone has none."""
    if not signals:
        return Reasons(pushes=[], by_rules=0)
    own, usual = (
        np.array([values.get(name, 0) for name in weights.signals]) for values in (signals, typical)
    )
    hidden = np.array(weights.hidden).reshape(-1, len(own))
    start, end = (hidden @ values + weights.hidden_bias for values in (usual, own))
    # The share of the path from the typical candidate to this one on which each unit is active.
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
        by_rules=_clamped(_log_odds(score)) - _clamped(ranked),
    )


def _log_odds(score: float) -> float:
    return math.log(max(score, 1e-9) / max(1 - score, 1e-9))


def _clamped(log_odds: float) -> float:
    return min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
