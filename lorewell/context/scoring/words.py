"""Splits a sentence into words, with contractions spelt out and part-of-speech tags."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from lorewell.core.language.lexicon import is_known
from lorewell.core.language.tagger import FINITE, default_tagger
from lorewell.core.language.text import STOP_WORDS, fold, terms

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"

_LETTER = rf"[\w--[{_UNSPACED}]]"
# Scripts without spaces go two characters at a time, which is about a word.
_TOKEN = regex.compile(
    rf"(?V1)\w{{2,8}}://\S*[\w/]|[{_UNSPACED}]{{1,2}}"
    rf"|[$€£#]?{_LETTER}+(?:(?:[-'’/@&+]|(?<=\d)[,:](?=\d)|\.(?=[\p{{Ll}}\d])){_LETTER}+)*%?"
    r"|[.!?…]+|[-–—]+|\S"
)
_UNSPACED_START = regex.compile(f"[{_UNSPACED}]")
_CONTRACTION = regex.compile(r"(\w+?)(n't|'m|'re|'ve|'ll|'d|'s)", regex.IGNORECASE)
_CLITICS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_SPELT_OUT = {
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "ain't": "is not",
    "gonna": "going to",
    "wanna": "want to",
    "gotta": "have to",
    "im": "I am",
    "ive": "I have",
    "i": "I",
    "u": "you",
    "ur": "your",
    "idk": "I do not know",
    "cant": "can not",
    "wont": "will not",
    "aint": "is not",
    **{f"{it}'s": f"{it} is" for it in "it that there here what he she who how".split()},  # noqa: SIM905
    **{
        f"{verb}nt": f"{verb} not"
        for verb in "do does did is are was were has have had would could should".split()  # noqa: SIM905
    },
}
_ENGLISH_SHARE = 0.6
_MAX_TERM = 24


class Word(NamedTuple):
    text: str
    start: int
    end: int
    parts: tuple[str, ...]
    """Folded and spelt out: ("i", "am") for "I'm"."""
    tags: tuple[str, ...]
    """A Penn Treebank tag for each part. They are empty strings outside English."""

    @property
    def lower(self) -> str:
        return self.parts[0]

    @property
    def tag(self) -> str:
        return self.tags[0]

    @property
    def term(self) -> str:
        """Its stemmed form, by which two mentions are matched."""
        return _term(self.lower)

    @property
    def letters(self) -> int:
        """Its length. A Chinese or Japanese character says as much as three letters."""
        return len(self.text) * (3 if _UNSPACED_START.match(self.text) else 1)

    @property
    def is_mark(self) -> bool:
        return not (self.text[0].isalnum() or self.text[-1].isalnum())

    @property
    def is_finite(self) -> bool:
        return not FINITE.isdisjoint(self.tags)

    @property
    def is_content(self) -> bool:
        return not self.is_mark and self.lower not in STOP_WORDS


def is_english(text: str) -> bool:
    """Judged by the opening, on words in lower case: names say nothing of the language."""
    found = [word for word in _TOKEN.findall(text[:600]) if word.isalpha()]
    plain = [word for word in found if word == word.lower()] or [*map(fold, found)]
    known = sum(word in STOP_WORDS or word in _SPELT_OUT or is_known(word) for word in plain)
    return known >= _ENGLISH_SHARE * len(plain)


def words_of(sentence: str, *, english: bool) -> list[Word]:
    found = list(_TOKEN.finditer(sentence))
    spelt = [_spelt_out(match[0]) for match in found]
    flat = [part for parts in spelt for part in parts]
    tags = iter(default_tagger().tag(flat) if english else [""] * len(flat))
    return [
        Word(match[0], *match.span(), tuple(map(fold, parts)), tuple(next(tags) for _ in parts))
        for match, parts in zip(found, spelt, strict=True)
    ]


def tokens_of(sentence: str) -> list[str]:
    """The words as the tagger is given them."""
    return [part for found in _TOKEN.findall(sentence) for part in _spelt_out(found)]


def mentions(words: Sequence[Word], among: frozenset[str]) -> bool:
    return any(part in among for word in words for part in word.parts)


@lru_cache(maxsize=16_384)
def _term(word: str) -> str:
    return max(terms(word), key=len, default=word)[:_MAX_TERM]


def _spelt_out(text: str) -> Sequence[str]:
    text = text.replace("’", "'")
    if full := _SPELT_OUT.get(text.lower()):
        return full.split()
    if "'" in text and (short := _CONTRACTION.fullmatch(text)):
        return short[1], _CLITICS.get(short[2].lower(), "'s")
    return (text,)
