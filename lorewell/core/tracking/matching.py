"""Tells whether two short phrases name the same thing, and finds a phrase in a longer text."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from lorewell.core.language.lexicon import classes, is_known, lemma, parts_of_speech
from lorewell.core.language.text import STOP_WORDS, fold, stem, terms, words
from lorewell.schemas.ports import Scores

Likeness = Callable[[str, Sequence[str]], Scores]
"""How close a phrase is in meaning to each of the others: 0 if unrelated, and 1 if the same."""

_VERB, _NEARLY, _SAME_ACT = 0.35, 0.85, 0.52
_ANY_ACT = frozenset(
    """do finish complete sort handle deal get make go have take cancel remove delete drop book
    schedule plan arrange""".split()  # noqa: SIM905
)
_UNRELATED, _SYNONYM = 0.45, 0.75
"""The likeness of two words."""
_WORD = regex.compile(r"\p{Sc}?\d+(?:[.,]\d+)*%?|[\p{L}\p{M}]+(?:['’]\p{L}+)?")


class Found(NamedTuple):
    score: float
    start: int
    end: int


@lru_cache(maxsize=65_536)
def root(word: str) -> str:
    """The same for "sent", "sending" and "sends"."""
    return stem(lemma(word.removesuffix("'s"), "v"))


def roots(phrase: str) -> frozenset[str]:
    if not phrase.isascii():
        return frozenset(terms(phrase))
    return frozenset(root(word) for word in words(phrase) if word not in STOP_WORDS)


def weighted(phrase: str) -> dict[str, float]:
    """Its content words. A verb counts for little: a bill is "paid", "sorted" or "done"."""
    found = [word for word in words(phrase) if word not in STOP_WORDS]
    is_verb = [
        len(found) > 1
        and ((not at and set(parts_of_speech(word)) & set("vV")) or word.endswith(("ed", "ing")))
        for at, word in enumerate(found)
    ]
    return {word: _VERB if verb else 1 for word, verb in zip(found, is_verb, strict=True)}


def covered(wanted: dict[str, float], by: Collection[str], likeness: Likeness | None) -> float:
    """The share of the words that the others hold, in any form or, with `likeness`, in meaning."""
    held = {root(word) for word in by}

    def credit(word: str) -> float:
        if root(word) in held:
            return 1
        if not (likeness and by):
            return 0
        if any(_abbreviates(word, other) for other in by):
            return _NEARLY
        if not parts_of_speech(word) or "given_name" in classes(word):  # Names have no synonyms.
            return 0
        closest = float(likeness(word, list(by)).max())
        return min(max(closest - _UNRELATED, 0) / (_SYNONYM - _UNRELATED), _NEARLY)

    return sum(weight * credit(word) for word, weight in wanted.items()) / (
        sum(wanted.values()) or 1
    )


def is_other_act(task: str, ending: str, likeness: Likeness) -> bool:
    """Whether each names a different act: a car that was washed has not been sold."""
    (wanted, *things), (done, *_) = [*weighted(task)] or [""], [*weighted(ending)] or [""]
    if len(things) != 1 or "v" not in parts_of_speech(wanted) or "V" not in parts_of_speech(done):
        return False
    acts = wanted, lemma(done, "v")
    if not _ANY_ACT.isdisjoint(acts) or root(wanted) in roots(ending) or root(done) in roots(task):
        return False
    return bool(likeness(f"to {acts[0]}", [f"to {acts[1]}"])[0] < _SAME_ACT)


def _abbreviates(one: str, other: str) -> bool:
    """As "uni" does. "Car" is a word of its own."""
    short, long = sorted((one, other), key=len)
    return len(short) >= 3 and short.isalpha() and not is_known(short) and long.startswith(short)


def locate(phrase: str, text: str) -> Found:
    """The stretch of the text whose words agree best with the phrase's, by their F1.

    Of equals, one that begins and ends as the phrase does.
    """
    keys = [key for key, _, _ in _keyed(phrase)]
    wanted, found = set(keys), _keyed(text)
    stretches = [(0.0, 0, 0, 0)]
    for first, (key, start, _) in enumerate(found):
        seen: set[str] = set()
        for each, _, end in found[first : first + 2 * len(wanted) + 2] if key in wanted else ():
            is_gain = each in wanted and each not in seen
            seen.add(each)
            if is_gain:
                score = 2 * len(seen & wanted) / (len(seen) + len(wanted))
                stretches.append((score, (key == keys[0]) + (each == keys[-1]), start, end))
    score, _, start, end = max(stretches, key=lambda each: each[:2])
    return Found(score, start, end)


def _keyed(text: str) -> list[tuple[str, int, int]]:
    spelt = ((fold(word[0]), *word.span()) for word in _WORD.finditer(text))
    return [(root(word), start, end) for word, start, end in spelt if word not in STOP_WORDS]
