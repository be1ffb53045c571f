"""Parts of speech, by an averaged perceptron that was taught on tidy and untidy text alike."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorewell.core.language.lexicon import classes, kinds, lemma, parts_of_speech, read_data

FINITE = frozenset({"VBD", "VBP", "VBZ", "MD"})


class Look(NamedTuple):
    """What the tagger sees of one word."""

    word: str
    shape: str
    parts: str
    kind: str


_EDGE = Look("<>", "<>", "<>", "<>")


@dataclass(frozen=True)
class Tagger:
    tags: Sequence[str]
    rows: dict[str, int]
    weights: NDArray[np.int8]

    def tag(self, texts: Sequence[str]) -> list[str]:
        found = ["<>", "<>"]
        for window in windows(texts):
            names = word_features(window) + history_features(window, found[-2], found[-1])
            rows = [row for row in map(self.rows.get, names) if row is not None]
            found.append(self.tags[self.weights.take(rows, axis=0).sum(axis=0).argmax()])
        return found[2:]


@cache
def default_tagger() -> Tagger:
    with np.load(io.BytesIO(read_data("tagger.npz"))) as saved:
        names = saved["features"].tobytes().decode().split("\n")
        rows = {name: row for row, name in enumerate(names)}
        return Tagger(saved["tags"].tolist(), rows, saved["weights"])


def windows(texts: Sequence[str]) -> list[Sequence[Look]]:
    looks = [_EDGE, _EDGE, *map(_look, texts), _EDGE, _EDGE]
    return [looks[at : at + 5] for at in range(len(texts))]


def word_features(window: Sequence[Look]) -> list[str]:
    before2, before, (word, shape, parts, kind), after, after2 = window
    return [
        f"a {word}",
        f"b {word[-3:]}",
        f"c {word[-2:]} {parts}",
        f"d {shape} {before is _EDGE} {parts}",
        f"e {kind} {parts}",
        f"f {before.word}",
        f"g {after.word}",
        f"h {before2.word}",
        f"i {after2.word}",
        f"j {parts} {after.parts}",
        f"k {parts} {after.word}",
        f"l {before.word} {parts}",
        f"m {before.kind} {parts}",
        f"n {after.parts} {after2.parts}",
        f"o {before.shape} {shape} {after.shape}",
        f"p {word} {after.parts}",
    ]


def history_features(window: Sequence[Look], tag2: str, tag1: str) -> list[str]:
    word, _, parts, _ = window[2]
    return [
        f"q {tag1} {word}",
        f"r {tag1} {parts}",
        f"s {tag2} {tag1}",
        f"t {tag2} {tag1} {parts}",
        f"u {tag1} {window[3].parts}",
    ]


@lru_cache(maxsize=65_536)
def _look(text: str) -> Look:
    word = text.lower()
    known = classes(word) | kinds(lemma(word, "n"))
    shape = (
        "9" if any(map(str.isdigit, text)) else "X" if text[0].isupper() else "-" * ("-" in text)
    )
    kind = next((name for name in ("proper", "person", "animal") if name in known), "")
    return Look(word, shape, word if "function" in known else parts_of_speech(word), kind)
