"""Fits the network that labels words, and writes it as ONNX."""

import io
import random
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from extractor.corpus import UNKNOWN, Example, targets
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from lorewell.core.extraction import labels
from lorewell.core.extraction.reading import inputs_of
from lorewell.core.extraction.words import BUCKETS, FEATURES, Words
from lorewell.schemas.ports import Labeller

WIDTH, SPELLING, LAYERS = 256, 32, 2
EPOCHS, BATCH_WORDS, RATE = 7, 700, 2.5e-3
_PLAIN_WORDS, _FINISHING_EPOCHS = 14, 2
_INNER = 768
_PARTIAL_WEIGHT = {"all": 1.0, "some": 0.7, "objects": 1.0, "clauses": 0.3}


class Row(NamedTuple):
    vectors: Tensor
    features: Tensor
    lower_case: Tensor
    targets: Tensor
    weight: Tensor


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.noise = 1.0
        self.meaning = nn.Linear(_INNER, WIDTH - SPELLING)
        self.spelling = nn.Embedding(BUCKETS, SPELLING)
        nn.init.zeros_(self.spelling.weight)
        self.layers = nn.ModuleList(
            nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True) for _ in range(LAYERS)
        )
        self.own, self.whole = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.output = nn.Linear(WIDTH, labels.STATE.start)

    def odds(self, vectors: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        inner = functional.layer_norm(vectors.unflatten(-1, (2, -1)), (_INNER // 2,)).flatten(-2)
        spelt = self.spelling(features)
        if self.training:
            inner = inner * (torch.rand(*features.shape[:2], 1) > 0.04)
            spelt = spelt * (torch.rand(*features.shape, 1) > 0.25) / 0.75
        state = torch.cat([self.meaning(self._drop(inner, 0.2)), spelt.sum(2)], -1)
        for layer in self.layers:
            read = layer(self._drop(state, 0.25))[0]
            state = functional.layer_norm(state + 2 * read, (WIDTH,))
        state = self._drop(state, 0.2)
        hidden = torch.relu(self.own(state) + self.whole(state.amax(1, keepdim=True) - 2))
        return self.output(hidden), hidden

    def forward(self, vectors: Tensor, features: Tensor) -> Tensor:
        odds, hidden = self.odds(vectors[..., labels.TOPIC.stop :], features)
        choices = [odds[..., each].softmax(-1) for each in _CHOICES]
        return torch.cat([*choices, odds[..., labels.FLAG.start :].sigmoid(), hidden], -1)

    def _drop(self, values: Tensor, share: float) -> Tensor:
        """One mask for all the words of a text, which regularises more and costs far less."""
        if not self.training:
            return values
        share *= self.noise
        return values * ((torch.rand(len(values), 1, values.shape[-1]) > share) / (1 - share))


_CHOICES = (labels.CLAUSE, labels.ROLE, labels.RELATION)


def rows_of(examples: Sequence[Example], labeller: Labeller) -> list[Row]:
    def row(example: Example) -> Row:
        turn = example.turn
        asked = turn.question and Words.of(turn.question.text)
        words = Words.of(turn.text)
        vectors, features = inputs_of(labeller, words, asked, example.speaker)
        lower = Words.of(turn.text.lower()).features()
        lower_case = features.copy()
        if len(lower) == len(words.spans):
            lower_case[-len(lower) :] = lower
        arrays = vectors[:, labels.TOPIC.stop :].astype(np.float16), features, lower_case
        weight = torch.tensor(_PARTIAL_WEIGHT[example.known])
        return Row(*map(torch.from_numpy, (*arrays, targets(example))), weight)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(row, (each for each in examples if each.turn.text.strip())))


def batches_of(rows: Sequence[Row], chance: random.Random) -> list[list[Row]]:
    """Texts of one length need no padding."""
    by_length = defaultdict(list)
    for row in chance.sample(rows, len(rows)):
        by_length[len(row.targets)].append(row)
    batches = []
    for length, alike in by_length.items():
        count = -(-len(alike) * max(length, 8) // BATCH_WORDS)
        batches += [alike[at::count] for at in range(min(count, len(alike)))]
    return chance.sample(batches, len(batches))


def _loss(network: Network, batch: list[Row]) -> Tensor:
    vectors, features, lower_case, wanted, weight = map(torch.stack, zip(*batch, strict=True))
    if network.training:
        features = torch.where(torch.rand(len(batch), 1, 1) < 0.25, lower_case, features)
    odds, _ = network.odds(vectors.float(), features)
    clause, role, relation = (
        functional.cross_entropy(odds[..., each].transpose(1, 2), wanted[..., at], reduction="none")
        for at, each in enumerate(_CHOICES)
    )
    bits = wanted[..., 3:]
    flags = functional.binary_cross_entropy_with_logits(
        odds[..., labels.FLAG.start :], bits.clamp(min=0).float(), reduction="none"
    )
    # A clause's labels repeat on all its words, and an object's on few.
    flags = flags * (bits != UNKNOWN)
    meaning = relation + flags[..., :-3] @ torch.tensor([3.0, 3, 1, 1.5, 1.5])
    is_object = (wanted[..., 1] == labels.OPENS) | (wanted[..., 1] == labels.CONTINUES)
    rest = 0.7 * clause + role + flags[..., -3:] @ torch.tensor([0.15, 0.1, 0.3])
    return ((rest + meaning * torch.where(is_object, 0.8, 0.15)).sum(1) * weight).sum()


def fit(rows: Sequence[Row], held_out: Sequence[Row]) -> Network:
    torch.manual_seed(0)
    network = Network()
    _train(network, rows, held_out, EPOCHS, RATE)
    finish(network, rows, held_out)
    return network


def finish(network: Network, rows: Sequence[Row], held_out: Sequence[Row]) -> None:
    """Short, plain turns must be read surely, so they get a last round with less dropout."""
    chance = random.Random(1)
    is_plain = [len(row.targets) <= _PLAIN_WORDS and row.weight == 1 for row in rows]
    chosen = [row for row, it in zip(rows, is_plain, strict=True) if it or chance.random() < 0.2]
    network.noise = 0.5
    _train(network, chosen, held_out, _FINISHING_EPOCHS, RATE / 4)


def _train(
    network: Network, rows: Sequence[Row], held_out: Sequence[Row], epochs: int, rate: float
) -> None:
    chance = random.Random(0)
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    steps = epochs * len(batches_of(rows, chance))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(step / 200, 1 - step / steps)
    )
    for epoch in range(epochs):
        network.train()
        for batch in batches_of(rows, chance):
            optimiser.zero_grad()
            (_loss(network, batch) / BATCH_WORDS).backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1}, held out: {_scores(network.eval(), held_out)}", flush=True)


@torch.no_grad()
def _scores(network: Network, rows: Sequence[Row]) -> str:
    odds, wanted = [], []
    for batch in batches_of(rows, random.Random(0)):
        vectors, features, _, labelled, _ = map(torch.stack, zip(*batch, strict=True))
        odds.append(network.odds(vectors.float(), features)[0].flatten(0, 1))
        wanted.append(labelled.flatten(0, 1))
    found, right = torch.cat(odds), torch.cat(wanted)
    clause, role, relation = (found[:, each].argmax(1) for each in _CHOICES)
    objects = [(each == labels.OPENS) | (each == labels.CONTINUES) for each in (role, right[:, 1])]
    flags = (found[objects[1], labels.FLAG] > 0).T, (right[objects[1], 3:-3] > 0).T
    sides = {"clause": (clause > 0, right[:, 0] > 0), "object": objects}
    sides |= dict(zip(labels.FLAGS, zip(*flags, strict=True), strict=True))
    f1 = (f"{name} {2 * (a & b).sum() / (a.sum() + b.sum()):.3f}" for name, (a, b) in sides.items())
    accuracy = (relation == right[:, 2])[objects[1]].float().mean()
    return f"F1 by word: {', '.join(f1)}; relation's accuracy {accuracy:.3f}"


def load(network: Network, saved: bytes) -> None:
    """Takes the weights that `save` wrote, all but the output's. ONNX orders gates otherwise."""
    graph = onnx.load_from_string(saved).graph
    arrays = {it.name.removesuffix(".half"): numpy_helper.to_array(it) for it in graph.initializer}
    state = {name: arrays[name] for name in network.state_dict() if name in arrays}
    products = [node.input[1] for node in graph.node if node.op_type == "MatMul"]
    for name, product in zip(("meaning", "own", "whole"), products, strict=False):
        state[f"{name}.weight"] = arrays[product].T
    for at, node in enumerate(node for node in graph.node if node.op_type == "LSTM"):
        given, hidden, biases = (arrays[name] for name in node.input[1:4])
        for way, suffix in enumerate(("l0", "l0_reverse")):
            parts = given[way], hidden[way], *np.split(biases[way], 2)
            for name, part in zip(
                ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), parts, strict=True
            ):
                gates = np.split(part, 4)
                state[f"layers.{at}.{name}_{suffix}"] = np.concatenate(
                    [gates[g] for g in (0, 2, 3, 1)]
                )
    tensors = {name: torch.tensor(it).float() for name, it in state.items() if "output" not in name}
    missing, _ = network.load_state_dict(tensors, strict=False)
    if set(missing) != {"output.weight", "output.bias"}:
        raise ValueError(f"The saved network lacks {missing}")


def save(network: Network, path: Path) -> None:
    """Weights are stored as half floats, and widened when the model loads."""
    sample = torch.zeros(1, 5, labels.TOPIC.stop + _INNER), torch.zeros(1, 5, FEATURES).long()
    names, file = ["vectors", "features"], io.BytesIO()
    axes = {name: {1: "words"} for name in (*names, "scores")}
    torch.onnx.export(
        network.eval(),
        sample,
        file,
        input_names=names,
        output_names=["scores"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(file.getvalue())
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT:
            name, half = weights.name, numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(numpy_helper.from_array(half, f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    path.write_bytes(model.SerializeToString())
