"""Fitting the ranker: a linear model beside a few small networks, on NumPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from lessons import Example

from lorewell.schemas.ranker import Weights


@dataclass(frozen=True)
class Recipe:
    hidden: int = 32
    members: int = 4
    """Networks fitted apart and averaged, which steadies what so few questions can teach."""
    steps: int = 800
    batch: int = 32
    rate: float = 0.01
    decay: float = 0.6
    dropout: float = 0.25
    pointwise: float = 0.6
    """The weight of the loss that makes scores probabilities, beside the one that orders them."""


def fit(examples: Sequence[Example], recipe: Recipe, without: Sequence[str] = ()) -> Weights:
    names = examples[0].signals.names
    kept = [at for at, name in enumerate(names) if not name.startswith(tuple(without))]
    sample = np.concatenate([each.signals.values[kept, ::7].T for each in examples])
    # The floor keeps a rare signal from being blown up into a loud one.
    mean, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.1)
    tables = [(each.signals.values[kept].T[each.counted] - mean) / spread for each in examples]
    labels = [each.relevant[each.counted] for each in examples]
    members = [
        _Network(len(kept), recipe, seed).train(tables, labels, _shares(examples))
        for seed in range(recipe.members)
    ]
    linear = np.mean([each["linear"] for each in members], axis=0) / spread
    hidden = np.concatenate([each["hidden"].T for each in members]) / spread
    hidden_bias = np.concatenate([each["hidden_bias"] for each in members]) - hidden @ mean
    return Weights(
        signals=[names[at] for at in kept],
        bias=np.mean([each["bias"] for each in members]) - linear @ mean,
        linear=_rounded(linear),
        hidden=_rounded(hidden),
        hidden_bias=_rounded(hidden_bias),
        output=_rounded(np.concatenate([each["output"] for each in members]) / len(members)),
    )


def _shares(examples: Sequence[Example]) -> np.ndarray:
    """How often each is drawn: a large set counts for more, but not in proportion."""
    sets = [each.data_set for each in examples]
    size = {name: sets.count(name) for name in set(sets)}
    shares = np.array(
        [
            size[e.data_set] ** -0.5 * (1 if e.variant in ("whole", "crowded") else 0.3)
            for e in examples
        ]
    )
    return shares / shares.sum()


def _rounded(values: np.ndarray) -> list:
    return values.astype(float).round(4).tolist()


class _Network:
    def __init__(self, width: int, recipe: Recipe, seed: int) -> None:
        self._recipe, self._chance = recipe, np.random.default_rng(seed)
        start = {
            "linear": np.zeros(width),
            "bias": np.array([-6.0]),
            "hidden": self._chance.normal(0, width**-0.5, (width, recipe.hidden)),
            "hidden_bias": np.zeros(recipe.hidden),
            "output": self._chance.normal(0, 0.1, recipe.hidden),
        }
        self._weights = {name: values.astype(np.float32) for name, values in start.items()}

    def train(self, tables: list, labels: list, shares: np.ndarray) -> dict[str, np.ndarray]:
        """AdamW, with a rate that falls to nothing."""
        recipe, weights = self._recipe, self._weights
        momentum = {name: np.zeros_like(values) for name, values in weights.items()}
        power = {name: np.zeros_like(values) for name, values in weights.items()}
        for step in range(1, recipe.steps + 1):
            drawn = self._chance.choice(len(tables), recipe.batch, p=shares)
            rate = recipe.rate * (1 - step / recipe.steps)
            gradients = self._gradients([tables[at] for at in drawn], [labels[at] for at in drawn])
            for name, gradient in gradients.items():
                momentum[name] += 0.1 * (gradient - momentum[name])
                power[name] += 0.01 * (gradient**2 - power[name])
                size = np.sqrt(power[name] / (1 - 0.99**step)) + 1e-8
                shrink = 0 if name.endswith("bias") else recipe.decay * weights[name]
                weights[name] -= rate * (momentum[name] / (1 - 0.9**step) / size + shrink)
        return weights

    def _gradients(self, tables: list, labels: list) -> dict[str, np.ndarray]:
        weights, recipe = self._weights, self._recipe
        x, relevant = np.concatenate(tables), np.concatenate(labels)
        sizes = [len(each) for each in labels]
        starts = np.cumsum([0, *sizes[:-1]])
        hidden = np.maximum(x @ weights["hidden"] + weights["hidden_bias"], 0)
        kept = self._chance.random((len(sizes), recipe.hidden)) > recipe.dropout
        scale = np.repeat(kept / np.float32(1 - recipe.dropout), sizes, axis=0).astype(np.float32)
        hidden *= scale
        odds = np.exp(
            (weights["bias"] + x @ weights["linear"] + hidden @ weights["output"]).clip(-30, 30)
        )

        def total(values: np.ndarray) -> np.ndarray:
            return np.repeat(np.add.reduceat(values, starts), sizes)

        # Each piece of evidence competes with what is no evidence, but not with the other pieces.
        rivals, pieces = total(odds * ~relevant), np.maximum(total(relevant * 1.0), 1)
        pull = relevant / (odds + rivals) / pieces
        ordering = np.where(relevant, -rivals * pull, odds * total(pull))
        error = (ordering + recipe.pointwise * (odds / (1 + odds) - relevant) / pieces).astype(
            np.float32
        )
        back = np.outer(error, weights["output"]) * scale * (hidden > 0)
        return {
            "linear": error @ x,
            "bias": error.sum(keepdims=True),
            "hidden": x.T @ back,
            "hidden_bias": back.sum(axis=0),
            "output": error @ hidden,
        }
