"""Fits the gist, and the network that tells whether one statement outdates or restates another."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import written
from extractor import corpus
from torch import Tensor, nn
from torch.nn import functional

from lorewell.core.extraction import LocalExtractor, gist, pairs
from lorewell.schemas.memory.statement import EarlierTurn, Statement, Turn

STRANGERS = 40
"""How many other statements stand in for the rest of a user's history."""
EPOCHS = 12
_WIDTH, _MATTER, _HIDDEN = 384, 96, 64
_TOPIC_GAIN = 3


class Said(NamedTuple):
    text: str
    question: str = ""


class Case(NamedTuple):
    later: Said
    earlier: Said | None
    effect: str
    others: Sequence[Said]
    """Other turns of the same user, none of which it outdates."""
    is_held_out: bool


def cases() -> Iterator[Case]:
    for turns in corpus.statements().values():
        for turn in turns:
            said = Said(turn.text, turn.question.text if turn.question else "")
            if base := turn.earlier:
                earlier = Said(base.text, base.question.text if base.question else "")
                yield Case(said, earlier, turn.effect, (), corpus.held_out(base.text))
    by_user = defaultdict(list)
    for thread in written.threads():
        by_user[thread.user].append(thread)
    for user, threads in by_user.items():
        for thread in threads:
            others = [
                Said(turn.text)
                for each in threads
                for turn in each.turns
                if each is not thread and turn.label in ("old", "fact")
            ]
            told = [turn for turn in thread.turns if turn.label in ("old", "fact")]
            for turn in (each for each in thread.turns if each.label != "-"):
                earlier = Said(told[0].text) if told and turn is not told[0] else None
                effect = ">" if turn.label == "new" else "+"
                if not (turn.label == "old" and earlier) and thread.kind != "doubt":
                    yield Case(Said(turn.text), earlier, effect, others, corpus.held_out(user))


def read_all(
    extractor: LocalExtractor, turns: Sequence[Said]
) -> tuple[dict[Said, list[int]], list[Statement], np.ndarray]:
    """Each turn's rows among the statements, and what each one's gist is made from."""

    def read(said: Said) -> list[Statement]:
        asked = EarlierTurn(event_id="0", text=said.question) if said.question else None
        when = datetime(2026, 3, 2, tzinfo=UTC)
        turn = Turn(
            event_id="1", text=said.text, said_at=when, subject="u", name="User", replies_to=asked
        )
        return extractor.extract([turn])[0]

    def whole(*parts: object, **named: object) -> str:
        return gist.pooled(*parts, **named).astype(np.float16).tobytes().hex()

    with patch.object(gist, "gist_of", whole), ThreadPoolExecutor(2) as pool:
        results = list(pool.map(read, turns))
    rows, found = {}, []
    for said, each in zip(turns, results, strict=True):
        rows[said] = list(range(len(found), len(found) + len(each)))
        found += each
    pooled = [np.frombuffer(bytes.fromhex(each.gist), np.float16) for each in found]
    return rows, found, np.array(pooled, np.float32)


class Network(nn.Module):
    """As `pairs.log_odds`. The topics are principal components, and only the manner is learnt."""

    def __init__(self, pooled: np.ndarray, cues: int) -> None:
        super().__init__()
        self.fixed = nn.Linear(pooled.shape[1], gist.MANNER.start).requires_grad_(False)
        nn.init.zeros_(self.fixed.weight)
        nn.init.zeros_(self.fixed.bias)
        self.fixed.weight[gist.CHANGE, 2 * _WIDTH] = 1
        for at, part in enumerate((gist.TOPIC, gist.THING)):
            columns = slice(at * _WIDTH, (at + 1) * _WIDTH)
            given = torch.from_numpy(pooled[:, columns])
            axes = torch.linalg.eigh(given.T.cov())[1].flip(1)[:, : part.stop - part.start].T
            self.fixed.weight[part, columns] = axes * _TOPIC_GAIN / (1 + at)
            self.fixed.bias[part] = -self.fixed.weight[part, columns] @ given.mean(0)
        manner = gist.MANNER.stop - gist.MANNER.start
        self.manner = nn.Linear(pooled.shape[1] - 2 * _WIDTH, manner)
        self.matter = nn.Linear(gist.MANNER.stop, _MATTER, bias=False)
        with torch.no_grad():
            self.matter.weight.copy_(torch.eye(_MATTER, gist.MANNER.stop).roll(1, 1))
        self.hidden, self.output = nn.Linear(3 + cues + 3 * manner, _HIDDEN), nn.Linear(_HIDDEN, 2)

    def gists(self, pooled: Tensor) -> Tensor:
        state = functional.dropout(pooled[..., 2 * _WIDTH :], 0.3, self.training)
        return torch.cat([self.fixed(pooled), self.manner(state)], -1).tanh()

    def forward(self, new: Tensor, earlier: Tensor, cues: Tensor) -> Tensor:
        theirs = self.gists(earlier)
        ours = self.gists(new)[:, None].expand_as(theirs)
        sides = [(ours[..., part], theirs[..., part]) for part in (gist.TOPIC, gist.THING)]
        sides.append(
            [self.matter(functional.dropout(g, 0.15, self.training)) for g in (ours, theirs)]
        )
        cosines = torch.stack([functional.cosine_similarity(*each, dim=-1) for each in sides], -1)
        manners = ours[..., gist.MANNER], theirs[..., gist.MANNER]
        given = torch.cat([5 * cosines, cues, *manners, manners[0] * manners[1]], -1)
        return self.output(functional.dropout(self.hidden(given).relu(), 0.1, self.training))

    def weights(self) -> dict[str, np.ndarray]:
        saved = {name: each.clone() for name, each in self.state_dict().items()}
        manner = functional.pad(saved.pop("manner.weight"), (2 * _WIDTH, 0))
        saved["gist.weight"] = torch.cat([saved.pop("fixed.weight"), manner])
        saved["gist.bias"] = torch.cat([saved.pop("fixed.bias"), saved.pop("manner.bias")])
        saved["hidden.weight"][:, :3] *= 5
        return {name: each.numpy().astype(np.float16) for name, each in saved.items()}


class Table(NamedTuple):
    new: Tensor
    earlier: Tensor
    cues: Tensor
    outdated: Tensor
    restated: Tensor


def table_of(
    chosen: Sequence[Case],
    rows: dict[Said, list[int]],
    traits: Sequence[pairs.Traits],
    chance: random.Random,
) -> Table:
    """A row for each later statement, with the earlier ones that it would be scored against."""
    vectors, found = np.array([each.vector for each in traits]), []
    held = [at for at, each in enumerate(traits) if _is_held(each.statement)]
    for case in chosen:
        meant = [at for at in rows.get(case.earlier, []) if _is_held(traits[at].statement)]
        # Which of a turn's statements makes the change is not labelled, so the likeliest does.
        later = sorted(rows[case.later], key=lambda at: -vectors[at, gist.CHANGE])
        if case.effect != "+" and not meant:
            continue
        for new in later if case.effect == "+" else later[:1]:
            own = [at for said in case.others for at in rows.get(said, [])]
            strangers = chance.sample(held, chance.choice([pairs.CANDIDATES + 4, STRANGERS]))
            pool = sorted({*meant, *own, *strangers} - {*rows[case.later]})
            pool = [at for at in pool if _is_held(traits[at].statement)]
            near = [pool[at] for at in pairs.nearest(vectors[new], vectors[pool])]
            cues = [pairs.cues(traits[new], traits[at]) for at in near]
            wanted = [[at in meant and case.effect == effect for at in near] for effect in ">="]
            if len(near) == pairs.CANDIDATES:
                found.append((new, near, cues, *wanted))
    return Table(*(torch.from_numpy(np.array(each)) for each in zip(*found, strict=True)))


def _is_held(statement: Statement) -> bool:
    return statement.is_asserted and not statement.ended


def _chances(network: Network, pooled: Tensor, table: Table) -> tuple[Tensor, Tensor]:
    """The log-chances of each candidate being outdated and, last, of none; and of a restating."""
    odds = network(pooled[table.new], pooled[table.earlier], table.cues.float())
    outdates = functional.pad(odds[..., pairs.OUTDATES], (0, 1)).log_softmax(-1)
    return outdates, odds[..., pairs.RESTATES]


def _loss(network: Network, pooled: Tensor, table: Table) -> Tensor:
    outdates, restates = _chances(network, pooled, table)
    right = torch.cat([table.outdated, ~table.outdated.any(1, keepdim=True)], 1)
    same = functional.binary_cross_entropy_with_logits(restates, table.restated.float())
    return -outdates.masked_fill(~right, -1e4).logsumexp(-1).mean() + 12 * same


def fit(extractor: LocalExtractor, path: Path) -> None:
    every, chance = list(cases()), random.Random(0)
    turns = sorted({said for case in every for said in (case.later, case.earlier) if said})
    network = fit_read(every, *read_all(extractor, turns), chance)
    np.savez_compressed(path, **network.weights())


def fit_read(
    every: Sequence[Case],
    rows: dict[Said, list[int]],
    found: Sequence[Statement],
    given: np.ndarray,
    chance: random.Random,
) -> Network:
    torch.manual_seed(0)
    blank = pairs.Traits(found[0], given[0])
    network, pooled = Network(given, len(pairs.cues(blank, blank))), torch.from_numpy(given)
    vectors = network.eval().gists(pooled).detach().numpy()
    traits = [pairs.Traits(*each) for each in zip(found, vectors, strict=True)]
    fitted = [case for case in every if not case.is_held_out]
    tables = [table_of(fitted, rows, traits, chance) for _ in range(3)]
    learnt = [each for each in network.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(learnt, 3e-3, weight_decay=0.02)
    network.train()
    for epoch in range(EPOCHS):
        optimiser.param_groups[0]["lr"] = 3e-3 * (1 - epoch / EPOCHS)
        table = tables[epoch % len(tables)]
        for batch in torch.randperm(len(table.new)).split(128):
            optimiser.zero_grad()
            _loss(network, pooled, Table(*(each[batch] for each in table))).backward()
            optimiser.step()
    held_out = [case for case in every if case.is_held_out]
    _report(network.eval(), pooled, table_of(held_out * 3, rows, traits, chance))
    return network


def _report(network: Network, pooled: Tensor, table: Table) -> None:
    outdates, restates = _chances(network, pooled, table)
    chances, best = outdates[:, :-1].exp().max(1)
    right = table.outdated.gather(1, best[:, None])[:, 0]
    for bar in (0.3, 0.5, 0.7, 0.9):
        made, same = chances > bar, restates.sigmoid() > bar
        print(
            f"held out, above {bar}: links' precision {right[made].float().mean():.2f},"
            f" recall {right[made].sum() / table.outdated.any(1).sum():.2f};"
            f" restatings' {table.restated[same].float().mean():.2f},"
            f" {table.restated[same].sum() / table.restated.any(1).sum():.2f}"
        )
