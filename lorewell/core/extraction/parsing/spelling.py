"""Contractions, chat spellings and typing slips, turned into standard words."""

from collections.abc import Sequence
from functools import cache, lru_cache

import regex

from lorewell.core.extraction.lexicon import is_known, read_table, word_lists

CLITICS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_CONTRACTION = regex.compile(r"(?i)(\w[\w.-]*?)(n't|'m|'re|'ve|'ll|'d|'s)")
_AGE = regex.compile(r"(?i)(\d\d?)-?(?:yo|y/o|y\.o|(?:year|yr)s?-old)")
_STRETCHED = regex.compile(r"(\p{L})\1{2,}")


@cache
def _table() -> dict[str, dict[str, str]]:
    return read_table("spelling.toml")


def respell_run(texts: Sequence[str]) -> tuple[int, tuple[str, ...]] | None:
    """How many of these words make a known slip, and what they stand for."""
    for length in range(len(texts), 1, -1):
        if meant := _table()["pairs"].get(" ".join(texts[:length]).lower()):
            return length, tuple(meant.split())
    return None


@lru_cache(maxsize=65_536)
def respell(text: str) -> tuple[str, ...]:
    text = text.replace("’", "'")
    initials = text.isupper() and text != "IM"  # "RN" is a nurse and "rn" is right now.
    if not initials and (meant := _table()["spellings"].get(text.lower())):
        return tuple(meant.split())
    if found := _CONTRACTION.fullmatch(text):
        clitic = found[2].lower()
        return *respell(found[1]), CLITICS.get(clitic, clitic)
    if found := _AGE.fullmatch(text):
        return found[1], "years", "old"
    if text.isalpha() and text.islower() and len(text) < 20 and not is_known(text):
        return (_corrected(text),)
    return (text,)


def _corrected(word: str) -> str:
    """Only words that decide a fact are guessed at, so that unknown names stay as typed."""
    for guess in (_STRETCHED.sub(r"\1\1", word), _STRETCHED.sub(r"\1", word), f"{word}g"):
        if is_known(guess) and (len(guess) < len(word) or word.endswith("in")):
            return guess
    for at in range(1, len(word) - 1):
        swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        if swapped in word_lists()["often_mistyped"]:
            return swapped
    near = (_near_misses().get(short, "") for short in (word, *_shortened(word)))
    return next((meant for meant in near if meant[:1] == word[0]), word)


def _shortened(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(len(word))]


@cache
def _near_misses() -> dict[str, str]:
    """Two words are one slip apart when they agree after each loses at most a letter."""
    long_words = sorted(word for word in word_lists()["often_mistyped"] if len(word) > 5)
    return {short: word for word in long_words for short in (word, *_shortened(word))}
