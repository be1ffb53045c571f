"""Currencies, units and kinds of spending, by the words that people use for them."""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from lorewell.core.language.lexicon import lemma
from lorewell.core.language.text import fold, stem, words


def currency(word: str) -> str | None:
    return _looked_up("currencies", word)


def unit(word: str) -> str | None:
    return _looked_up("units", word)


def unit_or_noun(word: str) -> str:
    """Anything can be counted: "glasses" are a unit too."""
    return unit(word) or lemma(word, "n")


def takes_plural(name: str) -> bool:
    """Whether an "s" makes its plural. A symbol such as "km" has none."""
    return len(name) > 3 and name != "kcal" and not name.endswith(("s", "h", "x", "y"))


def is_currency(name: str) -> bool:
    return name in _tables()["currencies"]


def categories_in(text: str) -> list[str]:
    """The kinds ("food/coffee") and groups ("food") that a text names, in order."""
    return list(_named(_stems(text), _category_words()))


def categories_named(text: str) -> list[str]:
    """Only those that it calls by a name of the whole: "coffee" does, and "latte" does not."""
    return list(_named(_stems(text), _category_names()))


@cache
def category_examples() -> dict[str, str]:
    """Every listed word, with its kind."""
    return {
        word.replace("_", " "): _path(group, kind)
        for group, kinds in _tables()["categories"].items()
        for kind, meant in kinds.items()
        for word in meant.split()
    }


@cache
def _category_words() -> dict[str, str]:
    listed = {" ".join(_stems(word)): kind for word, kind in category_examples().items()}
    return listed | _category_names()


@cache
def _category_names() -> dict[str, str]:
    return {
        " ".join(_stems(name)): _path(group, kind)
        for group, kinds in _tables()["categories"].items()
        for kind in {"_", *kinds}
        for name in ([group, *kinds.get("_", "").split()] if kind == "_" else [kind])
    }


def _named(stems: list[str], known: dict[str, str]) -> Iterator[str]:
    """A pair of words goes before either alone: "gas bill" is no fuel."""
    used = -1
    for at, (word, following) in enumerate(pairwise([*stems, ""])):
        if pair := known.get(f"{word} {following}"):
            used = at + 1
            yield pair
        elif at != used and word in known:
            yield known[word]


def _stems(text: str) -> list[str]:
    return [stem(word) for word in words(text.replace("_", " "))]


def _path(group: str, kind: str) -> str:
    return group if kind == "_" else f"{group}/{kind}"


def _looked_up(table: str, word: str) -> str | None:
    names, word = _names(table), fold(word)
    return names.get(word) or (names.get(word[:-1]) if len(word) > 2 and word[-1] == "s" else None)


@cache
def _names(table: str) -> dict[str, str]:
    return {fold(word): name for name, said in _tables()[table].items() for word in said.split()}


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "data" / "vocabulary.toml").read_text("utf-8"))
