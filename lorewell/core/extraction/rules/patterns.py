"""The small pattern language of `data/frames.toml`, which is described there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from lorewell.core.extraction.parsing.phrases import Item, is_a, items, noun_phrase
from lorewell.core.extraction.parsing.tokens import Phrase, Token

_MAX_GAP = 8
_SYNTAX = frozenset("$.~=<?@")


@dataclass(frozen=True, slots=True)
class PatternMatch:
    wanted: Sequence[Item] = ()
    """The members of the list in the slot that are of the slot's classes."""
    listed: Sequence[Item] = ()


@dataclass(frozen=True, slots=True)
class Pattern:
    steps: tuple[str, ...]
    needs_negation: bool
    from_subject: bool
    needs: tuple[frozenset[str], ...]
    """For each step that only plain words can fill, those words."""

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        steps = text.removeprefix("not ").removeprefix("^ ").split()
        needs = tuple(frozenset(step.split("|")) for step in steps if _SYNTAX.isdisjoint(step))
        return cls(tuple(steps), text.startswith("not "), "^" in text, needs)

    @property
    def verbs(self) -> list[str]:
        """The verbs that it can match; "^" for any whose subject is not the speaker."""
        return ["^"] if self.from_subject else self.steps[0].split("|")

    def may_match(self, words: set[str]) -> bool:
        """A quick test on a clause's words and base forms, which most patterns fail."""
        return not any(map(words.isdisjoint, self.needs))

    def match(self, tokens: Phrase) -> PatternMatch | None:
        return _match(self.steps, tokens, PatternMatch())


def _match(steps: tuple[str, ...], tokens: Phrase, found: PatternMatch) -> PatternMatch | None:
    if not steps:
        return found
    for length, filled in _ways(steps[0], tokens, is_last=len(steps) == 1):
        if match := _match(steps[1:], tokens[length:], filled or found):
            return match
    return None


def _ways(step: str, tokens: Phrase, *, is_last: bool) -> list[tuple[int, PatternMatch | None]]:
    """Each number of tokens that a step can take, with what it finds in them."""
    if step == "$":
        is_end = not tokens or tokens[0].is_punctuation or tokens[0].word == "so"
        return [(0, None)] if is_end else []
    if step == "...":
        return [(length, None) for length in range(min(len(tokens), _MAX_GAP) + 1)]
    if step == "~":
        return [(length, None) for length in _descriptions(tokens[:_MAX_GAP])]
    if step[0] == "=":
        word = [Item(tokens[:1])]
        return (
            [(1, PatternMatch(word, word))] if tokens and _fits(f"@{step[1:]}", tokens[0]) else []
        )
    if step[0] == "<":
        return _slot(step[1:-1], tokens, is_last=is_last)
    skipped: list[tuple[int, PatternMatch | None]] = [(0, None)] if step[-1] == "?" else []
    return [(1, None), *skipped] if tokens and _fits(step.rstrip("?"), tokens[0]) else skipped


def _descriptions(tokens: Phrase) -> Iterator[int]:
    """The lengths after which "I am ..." is still about me: not after "married to a"."""
    yield 0
    has_turned = False
    for at, token in enumerate(tokens):
        if token.tag in {"CC", ","}:
            has_turned = False
        elif token.tag in {"IN", "TO", "WP", "WDT", "POS"}:
            is_degree = token.word == "of" and at > 0 and tokens[at - 1].is_a("degree")
            has_turned = has_turned or not (is_degree or token.word == "who")
        if not has_turned:
            yield at + 1


def _fits(step: str, token: Token) -> bool:
    words, classes = _options(step)
    return token.word in words or token.lemma in words or token.is_a(*classes)


@cache
def _options(step: str) -> tuple[frozenset[str], tuple[str, ...]]:
    options = step.split("|")
    return frozenset(options), tuple(each[1:] for each in options if each[0] == "@")


def _slot(classes: str, tokens: Phrase, *, is_last: bool) -> list[tuple[int, PatternMatch | None]]:
    ways: list[tuple[int, PatternMatch | None]] = []
    longest = min(len(noun_phrase(tokens)), _MAX_GAP)
    for end in [len(tokens)] if is_last else range(longest, 0, -1):
        listed = list(items(tokens[:end], whole=classes == "*"))
        fitting = [item for item in listed if _is_of(item.words, classes)]
        if fitting:
            ways.append((end, PatternMatch(fitting, listed)))
    return ways


def _is_of(words: Phrase, classes: str) -> bool:
    if classes == "*":  # An adjective alone is what is left of a list that was cut wrongly.
        return any(t.tag not in {"JJ", "VBN", "VBD"} or t.is_a("food", "name") for t in words)
    return not classes or is_a(words, *classes.split("|"))
