"""Fitting a `Ranker`: a linear model beside a few small networks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from ranker.examples import Example
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import dropout, softplus

from lorewell.schemas.ranker import Weights


@dataclass(frozen=True)
class Recipe:
    shares: Mapping[str, float] = field(default_factory=dict)
    """How often each source is sampled, relative to the default of 1."""
    hidden: int = 32
    members: int = 6
    """How many networks are fitted and averaged, to reduce the variance on so few questions."""
    steps: int = 1_000
    batch: int = 32
    rate: float = 0.01
    decay: float = 0.6
    dropout: float = 0.25
    listwise: float = 1
    pointwise: float = 0.6
    """The weights of the ranking loss and of the loss that calibrates scores as chances."""


def fit(examples: Sequence[Example], recipe: Recipe, without: Sequence[str] = ()) -> Weights:
    names = examples[0].signals.names
    kept = [at for at, name in enumerate(names) if not name.startswith(tuple(without))]
    sample = np.concatenate([each.signals.values[kept, ::7].T for each in examples], dtype=float)
    # The floor keeps standardisation from inflating a rare signal.
    mean, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.1)
    scale = [torch.tensor(each, dtype=torch.float32) for each in (mean, spread)]
    members = [_train(examples, kept, *scale, recipe, seed) for seed in range(recipe.members)]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([member[name].double().numpy() for member in members])

    linear, hidden = joined("linear.weight").mean(axis=0) / spread, joined("hidden.weight") / spread
    return Weights(
        signals=[names[at] for at in kept],
        bias=round(joined("linear.bias").mean() - linear @ mean, 4),
        linear=_rounded(linear),
        hidden=_rounded(hidden),
        hidden_bias=_rounded(joined("hidden.bias") - hidden @ mean),
        output=_rounded(joined("output.weight").ravel() / len(members)),
    )


def _train(
    examples: Sequence[Example],
    kept: list[int],
    mean: torch.Tensor,
    spread: torch.Tensor,
    recipe: Recipe,
    seed: int,
) -> dict[str, torch.Tensor]:
    torch.manual_seed(seed)
    model = nn.ModuleDict(
        {
            "linear": nn.Linear(len(kept), 1),
            "hidden": nn.Linear(len(kept), recipe.hidden),
            "output": nn.Linear(recipe.hidden, 1, bias=False),
        }
    )
    nn.init.zeros_(model["linear"].weight)
    nn.init.constant_(model["linear"].bias, -5)
    weights, biases = ([p for p in model.parameters() if p.dim() == n] for n in (2, 1))
    groups = [{"params": weights}, {"params": biases, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, recipe.rate, weight_decay=recipe.decay, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, recipe.steps)
    draws = np.random.default_rng(seed).choice(
        len(examples), (recipe.steps, recipe.batch), p=_shares(examples, recipe)
    )
    for drawn in draws:
        batch = [examples[at] for at in drawn]
        values = np.concatenate([each.signals.values[kept] for each in batch], axis=1)
        x = (torch.tensor(values).T.float() - mean) / spread
        relevant = torch.tensor(np.concatenate([each.relevant for each in batch])).float()
        sizes = torch.tensor([len(each.relevant) for each in batch])
        units = dropout(torch.ones(len(batch), recipe.hidden), recipe.dropout)
        hidden = model["hidden"](x).relu() * units.repeat_interleave(sizes, 0)
        odds = (model["linear"](x) + model["output"](hidden))[:, 0].clamp(-30, 30)
        optimiser.zero_grad()
        _loss(odds, relevant, sizes, recipe).backward()
        optimiser.step()
        schedule.step()
    return model.state_dict()


def _loss(
    odds: torch.Tensor, relevant: torch.Tensor, sizes: torch.Tensor, recipe: Recipe
) -> torch.Tensor:
    def total(values: torch.Tensor) -> torch.Tensor:
        return torch.segment_reduce(values, "sum", lengths=sizes).repeat_interleave(sizes)

    # Each piece of evidence competes with what is no evidence, but not with the other pieces.
    rivals = (total(odds.exp() * (1 - relevant)) + 1e-9).log()
    losses = recipe.listwise * relevant * softplus(rivals - odds)
    losses += recipe.pointwise * log_loss(odds, relevant, reduction="none")
    return (losses / total(relevant).clamp(min=1)).sum()


def _shares(examples: Sequence[Example], recipe: Recipe) -> np.ndarray:
    """Each example's chance of being drawn. A source's share does not depend on its size."""
    size = Counter(each.source for each in examples)
    shares = np.array([recipe.shares.get(each.source, 1) / size[each.source] for each in examples])
    return shares / shares.sum()


def _rounded(values: np.ndarray) -> list:
    return values.round(4).tolist()
