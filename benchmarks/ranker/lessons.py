"""Turning labelled questions into the ranker's training examples."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import numpy as np

from lorewell import Lorewell
from lorewell.recall.candidates import Candidates
from lorewell.recall.cue import Cue, read_cue
from lorewell.recall.matching import Matching
from lorewell.recall.shelf import Shelf
from lorewell.recall.signals import Signals, signals_of
from lorewell.recall.view import View
from lorewell.schemas.event import Scope
from lorewell.schemas.memory import Memory
from lorewell.schemas.ports import Mask
from lorewell.schemas.recall import Query
from lorewell.schemas.storage import Account, Keys, News

Stock = list[tuple[Memory, Keys]]
SHORT_HISTORY = 150


@dataclass(frozen=True)
class Example:
    data_set: str
    user: str
    question: dict
    variant: str
    """The user's history "whole", "crowded", or cut down to be "short" or "unanswerable"."""
    signals: Signals
    events: list[str]
    """Each candidate's event, or "" for a summary."""
    relevant: Mask
    counted: Mask
    """False for the lesser passages of a turn that is evidence: they may or may not hold it."""


def examples_of(folder: Path, well: Lorewell, crowd: Stock) -> Iterator[Example]:
    """`crowd` is someone else's talk, in which a short history is also hidden."""
    encoder, chance = well._services.encoders.configured(), random.Random(0)
    questions = map(json.loads, (folder / "questions.jsonl").read_text().splitlines())
    for user, asked in groupby(questions, lambda question: question["user_id"]):
        account, stock = stock_of(well, user)
        histories = {"whole": shelf_of(account, stock)}
        if len(stock) < SHORT_HISTORY:
            histories["crowded"] = shelf_of(account, stock + crowd)
        for question in asked:
            cue = read_cue(question["question"], datetime.now(UTC), encoder)
            evidence = set(question["evidence"])
            variant, part, kinds = cut_down(stock, evidence, chance)
            cases = [(name, shelf, None) for name, shelf in histories.items()]
            for name, shelf, shown in [*cases, (variant, shelf_of(account, part), kinds)]:
                if example := example_of(shelf, cue, shown, evidence):
                    yield Example(folder.name, user, question, name, *example)


def cut_down(stock: Stock, evidence: set[str], chance: random.Random) -> tuple:
    """Most users have short histories, and many questions have no answer in them."""
    others = sorted({memory.sources[0] for memory, _ in stock} - evidence)
    kept = set(chance.sample(others, min(len(others), round(40 ** chance.random()))))
    variant = chance.choice(["short", "unanswerable"])
    kept |= evidence if variant == "short" else set()
    kinds = {"fact"} if chance.random() < 0.3 else None
    return variant, [each for each in stock if kept.issuperset(each[0].sources)], kinds


def stock_of(well: Lorewell, user: str) -> tuple[Account, Stock]:
    news = well._services.store.user(Scope(user_id=user)).news(since=0)
    return news.account, list(zip(news.memories, news.keys, strict=True))


def shelf_of(account: Account, stock: Stock) -> Shelf:
    shelf = Shelf(account)
    shelf.take(News(account, [each[0] for each in stock], [each[1] for each in stock], (), ()))
    return shelf


def example_of(shelf: Shelf, cue: Cue, kinds: set[str] | None, evidence: set[str]) -> tuple | None:
    view = View(shelf, Query(text="", kinds=kinds), datetime.now(UTC))
    if not view.units.any():
        return None
    found = Candidates(shelf, view, cue, 10)
    matching = Matching(found)
    memories = [shelf.memories[row] for row in found.rows]
    events = [memory.sources[-1] if memory.kind != "summary" else "" for memory in memories]
    cites = np.array([not evidence.isdisjoint(memory.sources) for memory in memories])
    relevant = np.zeros_like(cites)
    for event in evidence.intersection(events):
        relevant[np.argmax(np.where(np.array(events) == event, matching.blend, -1))] = True
    return signals_of(found, matching), events, relevant, relevant | ~cites
