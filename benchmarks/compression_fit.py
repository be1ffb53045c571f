"""Fits the weights of compression's signals on benchmarks/data, and writes the package's file."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compression_data import Conversation, answer_words, model_written

import lorewell.context
from lorewell.context.compression.messages import admit
from lorewell.context.scoring.background import Listener
from lorewell.context.scoring.clauses import ParsedClause, read
from lorewell.context.scoring.salience import Signals, describe
from lorewell.context.scoring.worth import Weights
from lorewell.schemas.recall.context import Background

CREDIT = (
    "Fitted by benchmarks/compression_fit.py on the chats, threads and everyday histories in"
    " benchmarks/data, which are model-written and model-labelled, and under Lorewell's licence."
)
WEIGHTS = Path(lorewell.context.__file__).with_name("scoring") / "weights.json"
# The writers asked about few words in some genres, and marked a third of them in others. Each genre
# is weighted to this share, or the model would learn to tell the genres apart.
_ASKED_SHARE = 0.03
# A thread's marks cover whole phrases, so they say less about single words than an answer does.
# Talk between people is a small part of the data, and has signals of its own to fit.
_BY_GENRE = {"threads": 0.5, "friends": 7, "messaging": 7}
# Nearly every word of time is asked about, which at full credit crowds out what happened.
_BY_KIND = {"temporal": 0.5}
_RIDGE = 50.0
_NEWTON_STEPS = 10


class Example(NamedTuple):
    """One content word that a user said. Other roles' words get fixed factors, and no fit."""

    genre: str
    signals: Signals
    credit: float
    """The word's share of the answers: the survival that dropping it would cost."""


Examples = dict[str, list[Example]]


def examples_of(conversation: Conversation) -> Examples:
    """Examples for both models. The one for other languages gets the same turns, untagged."""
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
        share = _BY_KIND.get(question.kind, 1) / len(question.wanted)
        for source in question.evidence:
            credits.update({(source, word): share for word in question.wanted})
    turns, _ = admit(conversation.events, (), 0, mask_secrets=False)
    listener = Listener(Background())
    for turn, following in zip_longest(turns, turns[1:]):
        clauses = [it if english else _untagged(it) for it in read(turn.text)]
        described = describe(turn, clauses, following, listener)
        for clause, (shared, words) in zip(clauses, described, strict=True):
            if turn.role != "user" or clause.is_english != english:
                continue
            for at, signals in words.items():
                # Only a word's first mention in a turn earns anything.
                parts = sorted(answer_words(clause.words[at].text))
                credit = sum(credits.pop((turn.source, part), 0) for part in parts)
                yield Example(conversation.genre, shared | signals, credit)


def _untagged(clause: ParsedClause) -> ParsedClause:
    return clause._replace(words=[word._replace(tags=("",)) for word in clause.words])


def _regression(examples: Sequence[Example]) -> Signals:
    """Ridge logistic regression on standardised signals, by Newton's method."""
    names = sorted({name for example in examples for name in example.signals})
    raw = np.array([[it.signals.get(name, 0) for name in names] for it in examples], dtype=float)
    mean, spread = raw.mean(axis=0), raw.std(axis=0) + 1e-9
    rows = np.column_stack([(raw - mean) / spread, np.ones(len(raw))])
    asked = np.array([example.credit > 0 for example in examples])
    counts = _counts(examples)
    ridge = np.diag([*[_RIDGE] * len(names), 0])
    weights = np.zeros(len(names) + 1)
    weights[-1] = np.log(_ASKED_SHARE)
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-rows @ weights))
        slope = rows.T @ (counts * (chance - asked)) + ridge @ weights
        curve = (rows.T * (counts * chance * (1 - chance))) @ rows + ridge
        weights -= np.linalg.solve(curve, slope)
    plain = weights[:-1] / spread
    fitted = {"bias": weights[-1] - plain @ mean, **dict(zip(names, plain, strict=True))}
    return {name: round(float(weight), 3) for name, weight in fitted.items()}


def _counts(examples: Sequence[Example]) -> np.ndarray:
    """How many times each example counts. A word that was asked about counts by its credit."""
    credit = np.array([example.credit for example in examples])
    genres = np.array([example.genre for example in examples])
    counts = np.ones(len(examples))
    for genre in np.unique(genres):
        within = genres == genre
        asked = within & (credit > 0)
        total = (within & ~asked).sum() * _ASKED_SHARE / (1 - _ASKED_SHARE)
        counts[asked] = total * credit[asked] / credit[asked].sum()
        counts[within] *= _BY_GENRE.get(genre, 1)
    return counts


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    weights = fit([examples_of(conversation) for conversation in model_written()])
    WEIGHTS.write_text(json.dumps({"credit": CREDIT, "weights": weights}, indent=2) + "\n", "utf-8")
    print(f"Wrote {sum(map(len, weights.values()))} weights to {WEIGHTS}")


if __name__ == "__main__":
    main()
