"""Word lookups in WordNet and our own lists: parts of speech, base forms and classes."""

import gzip
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

_ENDINGS = {
    "n": [("s", ""), ("ies", "y"), ("es", ""), ("men", "man")],
    "v": [("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")],
}


class _Entry(NamedTuple):
    parts: str = ""
    """Noun, verb, adjective, adverb as "nvar", commonest first."""
    kinds: str = ""
    irregular: str = ""
    """The words that this one is an irregular form of: "v:go"."""


def read_data(name: str) -> bytes:
    return (files(__package__) / "data" / name).read_bytes()


@cache
def _wordnet() -> dict[str, str]:
    rows = gzip.decompress(read_data("wordnet.tsv.gz")).decode().split("\n")
    return dict(row.split("\t", 1) for row in rows)


def _entry(word: str) -> _Entry:
    return _Entry(*_wordnet().get(word, "").split("\t"))


@cache
def word_lists() -> dict[str, frozenset[str]]:
    table = tomllib.loads(read_data("words.toml").decode())
    return {
        name: frozenset(word.replace("_", " ") for word in words.split())
        for name, words in table.items()
    }


@cache
def _listed() -> dict[str, frozenset[str]]:
    names = defaultdict(set)
    for name, words in word_lists().items():
        for word in words:
            names[word].add(name)
    return {word: frozenset(found) for word, found in names.items()}


def _bases(word: str, part: str) -> Iterator[str]:
    yield from (base[2:] for base in _entry(word).irregular.split() if base[0] == part)
    for ending, restored in _ENDINGS[part]:
        base = word.removesuffix(ending) + restored
        known = part in _entry(base).parts or (part == "n" and base in _listed())
        if word.endswith(ending) and len(base) > 1 and not word.endswith("ss") and known:
            yield base


@lru_cache(maxsize=65_536)
def lemma(word: str, part: str) -> str:
    """The base form of an inflected noun ("n") or verb ("v")."""
    return next(_bases(word, part), word)


@lru_cache(maxsize=65_536)
def parts_of_speech(word: str) -> str:
    """What a word can be, with "N" and "V" for inflected forms; empty if WordNet lacks it."""
    return _entry(word).parts + "".join(p.upper() for p in "nv" if lemma(word, p) != word)


def classes(word: str) -> frozenset[str]:
    """The names of our own lists that hold a word."""
    return _listed().get(word, frozenset())


@lru_cache(maxsize=65_536)
def kinds(noun: str) -> frozenset[str]:
    """What a noun commonly names, by WordNet: "animal", "illness", "place"."""
    return frozenset(_entry(noun).kinds.split())


def is_known(word: str) -> bool:
    return word in _listed() or bool(parts_of_speech(word))
