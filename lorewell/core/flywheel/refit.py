"""Refits a ranker to the items that feedback approved, and tests the result on held-out users."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorewell.schemas.ranker import Weights

Array = NDArray[np.float64]

LEAST_USERS = 3
LEAST_RECALLS = 20
_FOLDS = 5
_LEAST_GAIN, _LEAST_Z, _LEAST_T = 0.02, 3, 2

_POSITION_BIAS = 0.5
"""An item at rank r is assumed to be seen with probability r ** -_POSITION_BIAS."""
_MAX_SHARE = 1.5
"""No user weighs more than this many median users."""
_STIFFNESS, _BASE_STIFFNESS = 25, 0.2
"""L2 penalties, scaled by the root of the evidence.

They must not fade as evidence grows, because items that were never shown give no feedback.
"""
_LEAST_SPREAD = 0.1
_LEAST_BASE = 0.1


class Case(NamedTuple):
    """One recall. Each array has a row for each item, in the order shown."""

    user: str
    signals: Array
    base: Array
    """The log-odds by the ranker that is adjusted."""
    approval: Array
    is_recent: bool
    """Whether the ranker that is now serving made this recall."""


class Adjustment(NamedTuple):
    """New log-odds are `scale * base + linear . signals + shift`."""

    scale: float
    linear: Array
    shift: float

    def log_odds(self, case: Case) -> Array:
        return self.scale * case.base + case.signals @ self.linear + self.shift

    def applied(self, base: Weights, names: Sequence[str]) -> Weights:
        added = dict(zip(names, self.linear.tolist(), strict=True))
        own = dict(zip(base.signals, base.linear, strict=True))
        new = [name for name in names if name not in own]
        return Weights(
            encoder=base.encoder,
            about=f"{base.about} Adjusted to feedback.".strip(),
            signals=(*base.signals, *new),
            bias=self.scale * base.bias + self.shift,
            linear=tuple(
                round(self.scale * own.get(name, 0) + added.get(name, 0), 5)
                for name in (*base.signals, *new)
            ),
            hidden=tuple((*row, *[0] * len(new)) for row in base.hidden),
            hidden_bias=base.hidden_bias,
            output=tuple(round(self.scale * each, 5) for each in base.output),
        )


class Result(NamedTuple):
    gain: float
    z_recalls: float
    t_users: float

    @property
    def is_a_win(self) -> bool:
        """Whether it passes all three tests. No single user can pass the test over users."""
        return self.gain >= _LEAST_GAIN and self.z_recalls >= _LEAST_Z and self.t_users >= _LEAST_T


def fit(cases: Sequence[Case]) -> Adjustment:
    """Makes the approved items win a softmax over each recall's items."""
    sizes = np.array([len(case.base) for case in cases])
    starts = np.cumsum(sizes) - sizes

    def per_recall(values: Array) -> Array:
        sums: Array = np.add.reduceat(values, starts)
        return np.repeat(sums, sizes, axis=0)

    raw = np.concatenate([np.column_stack([case.signals, case.base]) for case in cases])
    base = raw[:, -1]
    centred = raw - per_recall(raw) / np.repeat(sizes, sizes)[:, None]
    spread = np.maximum(centred.std(axis=0), _LEAST_SPREAD)
    x, wanted = centred / spread, _targets(cases)
    stiffness = (
        np.append(np.full(x.shape[1] - 1, _STIFFNESS), _BASE_STIFFNESS) * wanted.sum() ** 0.5
    )
    pull = per_recall(wanted)

    def chances(weights: Array) -> Array:
        odds: Array = np.exp((centred[:, -1] + x @ weights).clip(-50, 50))
        return odds / per_recall(odds)

    def loss(weights: Array) -> float:
        return float(stiffness @ weights**2 / 2 - wanted @ np.log(chances(weights)))

    weights = np.zeros(x.shape[1])
    for _ in range(20):  # Newton's method, with steps halved until they help.
        chance = chances(weights)
        apart = x - per_recall(x * chance[:, None])
        curvature = (apart * (pull * chance)[:, None]).T @ apart + np.diag(stiffness)
        step = np.linalg.solve(curvature, x.T @ (pull * chance - wanted) + stiffness * weights)
        while loss(weights - step) > loss(weights) and abs(step).max() > 1e-4:
            step /= 2
        weights = weights - step
        if abs(step).max() <= 1e-3:
            break

    # Only the base ranker knows the candidates that were never shown, so it keeps some weight.
    linear, scale = (weights / spread)[:-1], max(1 + weights[-1] / spread[-1], _LEAST_BASE)
    odds = scale * base + raw[:, :-1] @ linear
    # Only the order was fitted. Rescale so that scores keep their mean and spread.
    stretch = base.std() / odds.std() if base.std() and odds.std() else 1
    return Adjustment(stretch * scale, stretch * linear, base.mean() - stretch * odds.mean())


def held_out(cases: Sequence[Case]) -> Result:
    """Cross-validates: reranks each user's recent recalls with a fit on other users.

    That must beat the order that was shown, and also the order of how often each place is
    approved. So feedback that only follows position cannot win, whichever place it favours.
    """
    recent = [case for case in cases if case.is_recent]
    tested = sorted({case.user for case in recent})
    fitted: dict[str, tuple[Adjustment, Array]] = {}
    for fold in filter(None, (set(tested[at::_FOLDS]) for at in range(_FOLDS))):
        others = [case for case in cases if case.user not in fold]
        longest = max(len(case.approval) for case in cases)
        by_place = sum(np.pad(c.approval, (0, longest - len(c.approval))) for c in others)
        fitted |= dict.fromkeys(fold, (fit(others), np.asarray(by_place)))
    new = np.array([_height(case, fitted[case.user][0].log_odds(case)) for case in recent])
    as_shown = np.array([_height(case, np.zeros_like(case.base)) for case in recent])
    by_places = np.array([_height(case, fitted[case.user][1][: len(case.base)]) for case in recent])
    return min(_result(recent, new - as_shown), _result(recent, new - by_places))


def _result(cases: Sequence[Case], gains: Array) -> Result:
    shares, users = _user_shares(cases), np.array([case.user for case in cases])
    by_recall = (gains * [shares[case.user] for case in cases]).tolist()
    by_user = [float(gains[users == user].mean()) for user in shares]
    return Result(fmean(by_user), _in_standard_errors(by_recall), _in_standard_errors(by_user))


def _targets(cases: Sequence[Case]) -> Array:
    shares = _user_shares(cases)
    plain, corrected = [], []
    for case in cases:
        approved = case.approval * shares[case.user] / np.count_nonzero(case.approval) ** 0.5
        plain.append(case.approval.max() * shares[case.user])
        corrected.append(approved * np.arange(1, len(approved) + 1) ** _POSITION_BIAS)
    targets = np.concatenate(corrected)
    scaled: Array = targets * sum(plain) / targets.sum()
    return scaled


def _user_shares(cases: Sequence[Case]) -> dict[str, float]:
    counts = Counter(case.user for case in cases)
    most = _MAX_SHARE * median(counts.values())
    return {user: min(most / count, 1) for user, count in counts.items()}


def _height(case: Case, scores: Array) -> float:
    """The approved items' mean discounted gain: 1 at the top, and 0.29 in tenth place."""
    approval = case.approval[np.argsort(-scores, kind="stable")]
    return float(approval @ (1 / np.log2(np.arange(len(approval)) + 2)) / approval.sum())


def _in_standard_errors(gains: Sequence[float]) -> float:
    return fmean(gains) * math.sqrt(len(gains)) / max(stdev(gains), 0.01)
