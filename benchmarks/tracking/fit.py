"""Fits the tagger of amounts, lists and documents, and writes it into the package.

cd benchmarks && python -m tracking.fit DATA

It needs torch and onnx.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from extractor import labeller
from extractor.labeller import Row, batches_of
from torch import Tensor, nn
from torch.nn import functional
from tracking import corpus
from tracking.marks import Marked

from lorewell.core.extraction.labels import TOPIC
from lorewell.core.extraction.reading import inputs_of
from lorewell.core.extraction.weights import labeller_network
from lorewell.core.extraction.words import Words
from lorewell.core.tracking.tagger import (
    LABELS,
    OF_SENTENCES,
    OPENS,
    SENTENCE,
    SURE,
    TASTES,
    Tagger,
    sentences_of,
    tagger_network,
)
from lorewell.infra.embeddings.loading import load_extractors_encoder
from lorewell.infra.embeddings.word_labeller import WordLabeller
from lorewell.schemas.ports import Labeller

TARGET = Path(__file__).parents[2] / "lorewell/core/tracking/data/tagger.onnx"
EPOCHS, RATE, _SMOOTHING = 8, 2e-3, 0.02
_MAY_HAVE_TASTES = re.compile(
    r"(?i)(?<!'d )(?<!would )\b(?:(?:dis)?like|love|hate|enjoy|prefer"
    r"|fan\b|favou?rit|into|adore|stand\b|keen)"
)
_NONE_OR_TASTE = len(LABELS)
"""The target of an unmarked word, in a turn whose tastes were not marked."""


class Network(labeller.Network):
    """It starts from the fact labeller, which has learnt tense and negation from far more turns."""

    def __init__(self) -> None:
        super().__init__()
        labeller.load(self, labeller_network())
        self.output = nn.Linear(labeller.WIDTH, SENTENCE.stop)

    def forward(self, vectors: Tensor, features: Tensor) -> Tensor:
        odds, _ = self.odds(vectors[..., TOPIC.stop :], features)
        return torch.cat([odds[..., :OPENS].softmax(-1), odds[..., OPENS:].sigmoid()], -1)


def row_of(turn: Marked, models: Labeller) -> Row:
    words = Words.of(turn.text)
    vectors, features = inputs_of(models, words, None, "")
    lower = Words.of(turn.text.lower()).features()
    targets = np.zeros((len(features), 2 + len(OF_SENTENCES)), np.int64)
    weights = np.ones(len(features), np.float32)
    for start, end, label in turn.marks:
        inside = [at for at, (a, b) in enumerate(words.spans) if a < end and start < b]
        targets[inside, 0], targets[inside[:1], 1] = LABELS.index(label), 1
        # A dictated sentence is one decision, as an amount is.
        weights[inside] = 1.3 * min(3 / len(inside), 1.5) ** 0.5
        sentence = next(each for each in sentences_of(words) if inside[0] in each)
        targets[sentence, 2:] |= [label in group for group in OF_SENTENCES]
    if not turn.has_tastes and _MAY_HAVE_TASTES.search(turn.text):
        targets[targets[:, 0] == 0, 0] = _NONE_OR_TASTE
    lower_case = lower if len(lower) == len(features) else features
    inner = vectors[:, TOPIC.stop :].astype(np.float16)
    return Row(*map(torch.from_numpy, (inner, features, lower_case, targets, weights)))


def _loss(network: Network, batch: list[Row]) -> Tensor:
    vectors, features, lower_case, wanted, weights = map(torch.stack, zip(*batch, strict=True))
    features = torch.where(torch.rand(len(batch), 1, 1) < 0.25, lower_case, features)
    odds, _ = network.odds(vectors.float(), features)
    logs = odds[..., :OPENS].log_softmax(-1)
    either = logs[..., [LABELS.index(label) for label in ("", *TASTES)]].logsumexp(-1, True)
    right = torch.cat([logs, either], -1).gather(-1, wanted[..., :1])[..., 0]
    label = -(1 - _SMOOTHING) * right - _SMOOTHING * logs.mean(-1)
    bits = functional.binary_cross_entropy_with_logits(
        odds[..., OPENS:], wanted[..., 1:].float(), reduction="none"
    )
    opens, of_sentence = bits[..., 0] * (wanted[..., 0] % _NONE_OR_TASTE > 0), bits[..., 1:].sum(-1)
    return (label * weights + 0.5 * opens + 0.3 * of_sentence).sum()


def fit(rows: Sequence[Row]) -> Network:
    torch.manual_seed(0)
    network, chance = Network().train(), random.Random(0)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    batches = [batch for _ in range(EPOCHS) for batch in batches_of(rows, chance)]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(step / 200, 1 - step / len(batches))
    )
    for batch in batches:
        optimiser.zero_grad()
        (_loss(network, batch) / labeller.BATCH_WORDS).backward()
        optimiser.step()
        schedule.step()
    return network


def report(tagger: Tagger, held_out: Sequence[Marked]) -> None:
    """A span is right if it overlaps a mark with its label."""
    marked, found, right, met = (Counter[str]() for _ in range(4))
    for turn in held_out:
        spans = [
            (it.start, it.end, it.label) for it in tagger.spans(turn.text) if it.chance >= SURE
        ]
        spans = [each for each in spans if turn.has_tastes or each[2] not in TASTES]
        for own, others, every, hit in (
            (spans, turn.marks, found, right),
            (turn.marks, spans, marked, met),
        ):
            for start, end, label in own:
                every[label] += 1
                hit[label] += any(a < end and start < b and it == label for a, b, it in others)
    for label in LABELS[1:]:
        precision, recall = right[label] / (found[label] or 1), met[label] / (marked[label] or 1)
        print(f"{label:8}{marked[label]:4} marks, precision {precision:.2f}, recall {recall:.2f}")
    precision, recall = right.total() / found.total(), met.total() / marked.total()
    print(f"all: precision {precision:.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with memora")
    fitted, held_out = corpus.examples(parser.parse_args().data, random.Random(0))
    # It reads the network's file when it first labels, which is after that is written.
    models = WordLabeller(lambda: load_extractors_encoder("default"), tagger_network)
    labeller.save(fit([row_of(turn, models) for turn in fitted]), TARGET)
    report(Tagger(models), held_out)
