"""Fitting the probes of `lorewell.recall.index.probes`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from ranker.corpus import History
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from lorewell.infra.embeddings.encoders import StampedEncoder
from lorewell.recall.index.probes import GRAM_BITS, PROBES, inputs_of
from lorewell.recall.index.search_entries import entries_of
from lorewell.recall.index.traits import TRAITS
from lorewell.schemas.memory.storage import SearchEntry

HIDDEN, EPOCHS, BATCH = 48, 6, 128
RATE, GRAM_RATE, DECAY, DROPOUT = 3e-3, 0.015, 0.1, 0.2
GRAM_DECAY = 0.01


class Text(NamedTuple):
    fold: int
    text: str
    entry: SearchEntry
    labels: list[float]
    """The target of each probe, or NaN where it is unknown."""


def texts_of(history: History, encoder: StampedEncoder) -> list[Text]:
    rows = [(None, text, labels) for text, labels in history.requests]
    for event in history.events:
        if labels := history.labels.get(event["event_id"]):
            rows.append((event.get("speaker"), event["content"], labels))
    keyed = {at: ": ".join(filter(None, row[:2])) for at, row in enumerate(rows)}
    return [
        Text(history.fold, text, entry, [labels.get(name, np.nan) for name in PROBES])
        for (_, text, labels), entry in zip(rows, entries_of(keyed, encoder).values(), strict=True)
    ]


class _Model(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.grams = nn.EmbeddingBag(1 << GRAM_BITS, len(PROBES), mode="sum")
        nn.init.zeros_(self.grams.weight)
        self.manner = nn.Linear(len(TRAITS) + 1, len(PROBES))
        self.drop, self.width = nn.Dropout(DROPOUT), width
        if width:
            self.word, self.context = nn.Linear(width, HIDDEN), nn.Linear(width, HIDDEN)
            self.text = nn.Linear(width + 2 * HIDDEN, HIDDEN)
            self.output = nn.Linear(HIDDEN, len(PROBES))

    def forward(self, batch: Sequence[Text]) -> torch.Tensor:
        given = inputs_of([each.text for each in batch], [each.entry for each in batch])
        counts = torch.tensor(given.gram_counts)
        shares = self.drop(counts.float().rsqrt().repeat_interleave(counts))
        odds = self.grams(torch.tensor(given.grams), counts.cumsum(0) - counts, shares)
        odds = odds + self.manner(torch.tensor(given.manner))
        if not self.width:
            return odds
        # At the scale of the signs, so that both learn at one rate.
        vectors = self.drop(torch.tensor(given.vectors) * self.width**0.5 / 2)
        signs = self.drop(torch.tensor(np.unpackbits(given.words, axis=1)) - 0.5)
        lengths = torch.tensor(given.word_counts)
        words = (self.word(signs) + self.context(vectors).repeat_interleave(lengths, 0)).relu()
        pooled = [torch.segment_reduce(words, how, lengths=lengths) for how in ("max", "mean")]
        hidden = self.text(torch.cat([vectors, *map(self.drop, pooled)], 1)).relu()
        return odds + self.output(self.drop(hidden))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: each.numpy().copy() for name, each in self.state_dict().items()}
        arrays["grams"] = arrays.pop("grams.weight").round(2)
        if self.width:
            for name in ("context.weight", "text.weight"):
                arrays[name][:, : self.width] *= self.width**0.5 / 2
        return {name: each.astype(np.float16) for name, each in arrays.items()}


def fit_probes(texts: Sequence[Text], *, any_encoder: bool = False) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    model = _Model(0 if any_encoder else len(texts[0].entry.vector) // 2)
    dense = [each for name, each in model.named_parameters() if name != "grams.weight"]
    groups = [
        {"params": dense},
        {"params": [model.grams.weight], "lr": GRAM_RATE, "weight_decay": GRAM_DECAY},
    ]
    optimiser = torch.optim.AdamW(groups, RATE, weight_decay=DECAY, fused=True)
    steps = EPOCHS * len(texts) // BATCH
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for _ in range(steps):
        batch = [texts[at] for at in torch.randint(len(texts), (BATCH,)).tolist()]
        wanted = torch.tensor([each.labels for each in batch], dtype=torch.float32)
        known = ~wanted.isnan()
        loss = log_loss(model(batch)[known], wanted[known], reduction="sum") / BATCH
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model.arrays()
