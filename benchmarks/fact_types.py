"""Measures how well declared types are found with no LLM, or fits the weights for that.

python benchmarks/fact_types.py [--fit]

Each quarter of the types in `data/types.txt` is measured with weights fitted on the other three.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lorewell.core.declared.finder import TypeFinder
from lorewell.core.declared.signals import unmarked
from lorewell.core.extraction.weights import labeller_network
from lorewell.core.extraction.words import Words
from lorewell.core.language.text import sentences
from lorewell.infra.embeddings.loading import load_extractors_encoder
from lorewell.infra.embeddings.word_labeller import WordLabeller
from lorewell.schemas.memory.fact_types import MARKED_VALUE, FactType

DATA = Path(__file__).parent / "data"
TARGET = Path(__file__).parents[1] / "lorewell/core/declared/data/types.npz"
LABELLER = WordLabeller(lambda: load_extractors_encoder("default"), labeller_network)
LABELLER.vectors = partial(lambda read, words: read(tuple(words)), cache(LABELLER.vectors))
FOLDS = 4
HEADING = re.compile(r"(\w+)(?: \((.*)\))?: (.*)")


class Case(NamedTuple):
    declared: FactType
    wordings: list[str]
    decoys: list[str]


class Trial(NamedTuple):
    measure: str
    text: str
    is_so: bool
    should_be: bool = False


def cases() -> Iterator[Case]:
    for block in (DATA / "types.txt").read_text("utf-8").split("# ")[1:]:
        heading, *lines = block.splitlines()
        name, kind, description = HEADING.fullmatch(heading).groups()
        examples, wordings, decoys = (line[2:].split(" | ") for line in lines)
        flags = {"many": kind == "many", "never_stored": kind == "never stored"}
        declared = FactType(name=name, description=description, examples=examples, **flags)
        yield Case(declared, wordings, decoys)


def other_talk(pattern: str, count: int) -> list[str]:
    """Sentences from users' turns in chats that were written for another purpose."""
    text = "".join(path.read_text("utf-8") for path in sorted(DATA.glob(f"chats/{pattern}.txt")))
    turns = re.findall(r"(?m)^\d+ U: (.*)", re.sub(r"\[\[|\]\]", "", text))
    found = [each for turn in turns for each in sentences(turn)]
    return found[:: len(found) // count][:count]


def logistic(rows: list[tuple[np.ndarray, bool, float]], penalty: float) -> np.ndarray:
    """Newton's method, on rows of signals, label and weight. The bias comes first."""
    x, y, weight = (np.array(column, float) for column in zip(*rows, strict=True))
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-6
    x = np.column_stack([np.ones(len(x)), (x - mean) / spread])
    fitted, ridge = np.zeros(x.shape[1]), np.diag([0] + [penalty] * len(mean))
    for _ in range(25):
        chance = 1 / (1 + np.exp(-(x @ fitted).clip(-30, 30)))
        curvature = (x.T * (weight * chance * (1 - chance))) @ x + ridge
        fitted -= np.linalg.solve(curvature, x.T @ (weight * (chance - y)) + ridge @ fitted)
    slopes = fitted[1:] / spread
    return np.array([fitted[0] - slopes @ mean, *slopes], np.float32)


def variants(case: Case) -> Iterator[str]:
    """The examples with other values. The written wordings all keep away from the examples."""
    values = [found[0] for each in case.wordings if (found := MARKED_VALUE.search(each))]
    for example, value in zip(case.declared.sentences, values, strict=False):
        yield MARKED_VALUE.sub(lambda _, value=value: value, example)


def fit(known: list[Case]) -> dict[str, np.ndarray]:
    talk = other_talk("[pt]*-[1-4]", 300)
    centre = np.concatenate([LABELLER.vectors(Words.of(each).each) for each in talk]).mean(axis=0)
    weights = {"centre": centre}
    finder = TypeFinder([case.declared for case in known], LABELLER, weights)
    idle = [*map(finder.read, talk)]
    weights["talk"] = np.array([each.meaning for each in idle], np.float16)
    wordings = [
        [(said := finder.read(text), said.within(spans)) for text, spans in map(unmarked, each)]
        for each in ([*case.wordings, *variants(case)] for case in known)
    ]
    by_type = [*zip(known, finder.prototypes, wordings, strict=True)]
    stored = [each for each in by_type if not each[0].declared.never_stored]
    harmless = [*idle, *(said for *_, own in stored for said, _ in own)]
    words, topics, statements = [], [], []
    for case, prototype, own in by_type:
        if case.declared.never_stored:
            topics += [(prototype.of_topic(said), True, 8) for said, _ in own]
            topics += [(prototype.of_topic(said), False, 0.5) for said in harmless]
            topics += [(prototype.of_topic(finder.read(it)), False, 2) for it in case.decoys]
        else:
            topics += [(prototype.of_topic(said), True, 1) for said, _ in own]
            topics += [(prototype.of_topic(said), False, 0.15) for said in idle]
            for said, is_value in own:
                words += [(*it, 1) for it in zip(prototype.of_words(said), is_value, strict=True)]
    weights |= {"word": logistic(words, 5), "topic": logistic(topics, 30)}
    for case, prototype, own in stored:
        others = [said for each in wordings if each is not own for said, _ in each]
        shown = [
            *((said, is_value, 1) for said, is_value in own),
            *((finder.read(decoy), None, 1.5) for decoy in case.decoys),
            *((said, None, 0.4) for said in (*idle, *others)),
        ]
        for said, is_value, weight in shown:
            for value, signals in finder.candidates(said, prototype):
                statements.append((signals, is_value is not None and is_value[value].any(), weight))
    return weights | {"statement": logistic(statements, 20)}


def trials(unseen: list[Case], weights: dict[str, np.ndarray]) -> Iterator[Trial]:
    """All the types are declared together."""
    finder = TypeFinder([case.declared for case in unseen], LABELLER, weights)

    def values(text: str, declared: FactType) -> set[str]:
        found = finder.stated(finder.read(text))
        return {each.value for each in found if each.declared == declared and not any(each[2:])}

    for declared, wordings, decoys in unseen:
        if declared.never_stored:
            yield from (
                Trial("wordings kept out", it, finder.is_barred(it), True) for it in wordings
            )
            yield from (Trial("decoys kept out", it, finder.is_barred(it)) for it in decoys)
            continue
        for text, spans in map(unmarked, wordings):
            found, wanted = values(text, declared), {text[a:b] for a, b in spans}
            yield Trial("wordings that give a fact", text, bool(found), True)
            if found:
                yield Trial("of those, with just the right words", text, found == wanted, True)
        yield from (
            Trial("decoys that give a fact", it, bool(values(it, declared))) for it in decoys
        )
    for text in other_talk("advice-*", 500):
        yield Trial("other talk that gives a fact", text, any(finder.stated(finder.read(text))))
        yield Trial("other talk kept out", text, finder.is_barred(text))


def cross_validated(known: list[Case]) -> Iterator[Trial]:
    for fold in range(FOLDS):
        seen = [case for at, case in enumerate(known) if at % FOLDS != fold]
        yield from trials(known[fold::FOLDS], fit(seen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="write the weights, from all types")
    parser.add_argument("--errors", action="store_true", help="print each error")
    given = parser.parse_args()
    if given.fit:
        np.savez_compressed(TARGET, **fit([*cases()]))
    else:
        found = [*cross_validated([*cases()])]
        for trial in (each for each in found if given.errors and each.is_so != each.should_be):
            print(f"{trial.measure}: {trial.text}")
        for name, total in Counter(each.measure for each in found).items():
            so = sum(each.is_so for each in found if each.measure == name)
            print(f"{name:40} {so:4} of {total:4}  {so / total:.3f}")
