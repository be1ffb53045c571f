"""Cuts a text into the words that the labeller reads, and describes each by hashed features."""

import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from lorewell.core.language.lexicon import kinds, lemma, parts_of_speech
from lorewell.core.language.text import fold

BUCKETS = 1 << 15
FEATURES = 9
"""Of each word. The first two tell its shape and place, and the rest its spelling and sort."""

# Only where the encoder's tokenizer cuts too, so that each word has tokens of its own.
_ALONE = r"\p{P}$+<=>^`|~\u3400-\u4dbf\u4e00-\u9fff"
_WORD = regex.compile(rf"[{_ALONE}]|[^\s{_ALONE}]+")
_PART = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]+"
_COMPOUND = regex.compile(
    rf"(?:[$€£#]|\+(?=\d))?{_PART}(?:(?:[-_@&+]|://|['’](?!s\b)|(?<=\d)[,:/](?=\d)|\.(?=[\p{{Ll}}\d])){_PART})*"
    r"(?:%|\+\+?|#)?"
)
_STOPS = frozenset(" \n.,;:!?\"“”'‘’—–。，、！？")


class Words(NamedTuple):
    text: str
    spans: list[tuple[int, int]]

    @classmethod
    def of(cls, text: str) -> "Words":
        return cls(text, [found.span() for found in _WORD.finditer(text)])

    @property
    def each(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    def widened(self, words: range, within: range) -> range:
        """Grown to whole names, numbers and addresses, and without marks at either end."""
        start, end = self.spans[words[0]][0], self.spans[words[-1]][1]
        for found in _COMPOUND.finditer(self.text, self.spans[within[0]][0]):
            if found.start() >= end:
                break
            if found.end() > start:
                start, end = min(start, found.start()), max(end, found.end())
        while start < end and self.text[start] in _STOPS:
            start += 1
        while start < end and self.text[end - 1] in _STOPS:
            end -= 1
        inside = [at for at, span in enumerate(self.spans) if start <= span[0] < end]
        return range(inside[0], inside[-1] + 1) if inside else range(0)

    def features(self, *, asked: bool = False) -> NDArray[np.int64]:
        """A row for each word. `asked` marks the words of a question."""
        rows: list[tuple[int, ...]] = []
        done = 0
        for start, end in self.spans:
            gap, done = self.text[done:start], end
            place = "first" if not rows else "line" if "\n" in gap else "after" if gap else "joined"
            rows.append((_bucket(f"place {place} {asked}"), *_features(self.text[start:end])))
        return np.array(rows, np.int64).reshape(-1, FEATURES)


@lru_cache(maxsize=65_536)
def _features(given: str) -> tuple[int, ...]:
    word = fold(given)
    digits = min(sum(map(str.isdigit, word)), 5)
    shape = digits, given[0].isupper(), given.isupper()
    sort = sorted(kinds(lemma(word, "n")))
    values = shape, word, word[:2], word[:4], word[-1:], word[-3:], parts_of_speech(word), sort
    return tuple(_bucket(f"{at} {value}") for at, value in enumerate(values))


@lru_cache(maxsize=64)
def _bucket(feature: str) -> int:
    return zlib.crc32(feature.encode(errors="replace")) % BUCKETS
