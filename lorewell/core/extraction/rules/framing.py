"""Setting aside make-believe, texts to work on and things to forget, by `data/framing.toml`."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from lorewell.core.extraction.lexicon import read_table
from lorewell.core.extraction.parsing.tokens import QUOTATION, Phrase, has_word, mentions
from lorewell.core.extraction.rules.patterns import Pattern

_ASKING = frozenset(
    {(modal, "you") for modal in ("can", "could", "would", "will")}
    | {("let", "us"), ("you", "to"), ("help", "me")}
)
_LEADING_ON = frozenset({"just", "now", "so", "and", "but", "then", "also"})


class Framing(NamedTuple):
    own: Phrase
    """The words of a sentence that are left to read."""
    ends_turn: bool = False
    """Nothing after this sentence is the speaker's own."""
    voids_turn: bool = False
    """Nothing before it was."""


def framing(sentence: Phrase) -> Framing:
    at, cue = next(_cues(sentence), (0, ""))
    if not cue:
        return Framing(sentence)
    before = sentence[:at]
    while before and before[-1].word in _LEADING_ON:
        before = before[:-1]
    if cue == "disowning":
        after = framing(sentence[_end_of_clause(sentence, at) :])
        return after._replace(own=before + after.own)
    if cue in {"material_above", "quoted_before"}:
        return Framing((), voids_turn=cue == "material_above")
    is_given = cue == "material" and any(QUOTATION.fullmatch(t.text) for t in sentence[at:])
    return Framing(before, ends_turn=cue != "quoting" and not is_given)


def _cues(sentence: Phrase) -> Iterator[tuple[int, str]]:
    words = {token.word for token in sentence} | {token.lemma for token in sentence}
    for at, token in enumerate(sentence):
        if token.text == ":" and mentions(sentence[:at], "editing", "make_believe"):
            yield at, "make_believe"
        elif _may_open(sentence, at):
            for cue, pattern in _starting_with(token.word, token.lemma, token.classes):
                if pattern.may_match(words) and pattern.match(sentence[at:]):
                    yield at, cue


def _may_open(sentence: Phrase, at: int) -> bool:
    if at == 0 or sentence[at - 1].tag == ",":
        return True
    word = sentence[at - 1].word
    if word in _LEADING_ON:
        return _may_open(sentence, at - 1)
    return word == "please" or (at > 1 and (sentence[at - 2].word, word) in _ASKING)


@lru_cache(maxsize=65_536)
def _starting_with(word: str, lemma: str, classes: frozenset[str]) -> list[tuple[str, Pattern]]:
    names = {word, lemma, *(f"@{name}" for name in classes)}
    return [(cue, pattern) for cue, pattern, openers in _patterns() if names & openers]


@cache
def _patterns() -> list[tuple[str, Pattern, set[str]]]:
    """Each with its cue, and the words and classes that it can begin with."""
    found = []
    for cue, texts in read_table("framing.toml").items():
        for pattern in map(Pattern.parse, texts):
            steps = pattern.steps[: 1 + pattern.steps[0].endswith("?")]
            openers = {name for step in steps for name in step.rstrip("?").split("|")}
            found.append((cue, pattern, openers))
    return found


def _end_of_clause(sentence: Phrase, start: int) -> int:
    ends = (
        at
        for at, token in enumerate(sentence)
        if at > start
        and (token.word in {"but", "because", "since", "so"} or _is_break(sentence[at : at + 5]))
    )
    return next(ends, len(sentence))


def _is_break(words: Phrase) -> bool:
    """The comma of "forget that, I moved", but not those of a list of things to forget."""
    has_clause = any(token.is_verb for token in words) and not has_word(words[1:2], "that", "and")
    return words[0].tag == "," and words[0].text != ":" and has_clause
