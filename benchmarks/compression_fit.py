"""Fits the weights of compression's signals on LoCoMo, and writes them into the package."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compression_data import Conversation, answer_words, load

import lorewell.context
from lorewell.context.background import Listener
from lorewell.context.clauses import Reading, read
from lorewell.context.intake import admit
from lorewell.context.signals import Signals, describe
from lorewell.context.worth import Weights
from lorewell.schemas.context import Background

CREDIT = (
    "Fitted by benchmarks/compression_fit.py on five conversations of LoCoMo (Maharana et al. 2024,"
    " with the corrections of dial481/locomo-audit), which is licensed CC BY-NC 4.0."
)
_RIDGE = 50.0
_NEWTON_STEPS = 10


class Example(NamedTuple):
    """One content word."""

    signals: Signals
    credit: float
    """How much of the answers it makes up: what losing it would cost in survival."""


Examples = dict[str, list[Example]]


def examples_of(conversation: Conversation) -> Examples:
    """The model for other languages learns from the same turns, read without their grammar."""
    return {
        language: list(_examples(conversation, english=language == "english"))
        for language in ("english", "other")
    }


def fit(conversations: Sequence[Examples]) -> Weights:
    return {
        language: _regression([it for each in conversations for it in each[language]])
        for language in conversations[0]
    }


def _examples(conversation: Conversation, *, english: bool) -> Iterator[Example]:
    credits = Counter()
    for question in conversation.questions:
        for source in question.evidence:
            credits.update({(source, word): 1 / len(question.wanted) for word in question.wanted})
    turns, _ = admit(conversation.events, (), 0, mask_secrets=False)
    listener = Listener(Background())
    for turn, following in zip_longest(turns, turns[1:]):
        clauses = [it if english else _untagged(it) for it in read(turn.text)]
        described = describe(turn, clauses, following, listener)
        for clause, (shared, words) in zip(clauses, described, strict=True):
            for at, signals in words.items():
                # Only a word's first mention in a turn earns anything.
                parts = answer_words(clause.words[at].text)
                credit = sum(credits.pop((turn.source, part), 0) for part in parts)
                yield Example(shared | signals, credit)


def _untagged(clause: Reading) -> Reading:
    return clause._replace(words=[word._replace(tags=("",)) for word in clause.words])


def _regression(examples: Sequence[Example]) -> Signals:
    """Ridge logistic regression on standardised signals, by Newton's method."""
    names = sorted({name for example in examples for name in example.signals})
    raw = np.array([[it.signals.get(name, 0) for name in names] for it in examples], dtype=float)
    mean, spread = raw.mean(axis=0), raw.std(axis=0) + 1e-9
    rows = np.column_stack([(raw - mean) / spread, np.ones(len(raw))])
    credit = np.array([example.credit for example in examples])
    asked = credit > 0
    counts = np.where(asked, credit / credit[asked].mean(), 1)
    ridge = np.diag([*[_RIDGE] * len(names), 0])
    weights = np.zeros(len(names) + 1)
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-rows @ weights))
        slope = rows.T @ (counts * (chance - asked)) + ridge @ weights
        curve = (rows.T * (counts * chance * (1 - chance))) @ rows + ridge
        weights -= np.linalg.solve(curve, slope)
    plain = weights[:-1] / spread
    fitted = {"bias": weights[-1] - plain @ mean, **dict(zip(names, plain, strict=True))}
    return {name: round(float(weight), 3) for name, weight in fitted.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo/")
    try:
        conversations = load(parser.parse_args().data / "locomo")
    except FileNotFoundError as error:
        parser.error(f"{error.filename} does not exist")
    weights = fit([examples_of(conversation) for conversation in conversations])
    path = Path(lorewell.context.__file__).with_name("weights.json")
    path.write_text(json.dumps({"credit": CREDIT, "weights": weights}, indent=2) + "\n", "utf-8")
    print(f"Wrote {sum(map(len, weights.values()))} weights to {path}")


if __name__ == "__main__":
    main()
