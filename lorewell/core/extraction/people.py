"""Whom or what a clause is about."""

from typing import NamedTuple

import regex

from lorewell.core.extraction.reading import Mention, Reading
from lorewell.core.language.lexicon import classes
from lorewell.schemas.memory.statement import Turn

_OWN = regex.compile(r"(?i)^(?:my|our|your) +")
_SPEAKER = regex.compile(r"(?i)i|we|me|you|.* and (?:i|me)|me and .*")
_PRONOUN = regex.compile(r"(?i)s?he|they|it|who|which|his|her|their|its|this|that")
_NAME = regex.compile(r"\b\p{Lu}\w+")
_RELATIVE = regex.compile(r"\b(?i:my|our) \w+(?: \p{Lu}\w+)?")


class Subject(NamedTuple):
    key: str
    """The fact's subject. A role stays beside a name, which keeps two Robins apart."""
    name: str
    """The same, for a fact's text."""
    told_in: tuple[str, ...] = ()
    """The earlier event that named them, if this one has only a pronoun."""


class Cast:
    """The people and things named so far, so that "she" can be the sister of the last sentence."""

    def __init__(self, turn: Turn) -> None:
        self.speaker = Subject(turn.subject, turn.name)
        self._named: dict[str, Subject] = {}

    def subject_of(self, mention: Mention, reading: Reading) -> Subject | None:
        """None for a pronoun that could mean nobody, or several."""
        words = " ".join(reading.text(mention.subject).split())
        if is_pronoun(words):
            return next(iter(self._named.values())) if len(self._named) == 1 else None
        if not words or _SPEAKER.fullmatch(words):
            if mention.relation == "kin":
                self._introduce(f"my {reading.text(mention.words)}")
            return self.speaker
        return self._introduce(words)

    def recall(self, earlier: str, *told_in: str) -> None:
        """Takes "my sister" from earlier words, if nobody is named yet and they name just one."""
        found = set(_RELATIVE.findall(earlier))
        if not self._named and len(found) == 1:
            self._introduce(found.pop(), told_in)

    def _introduce(self, words: str, told_in: tuple[str, ...] = ()) -> Subject:
        own = _OWN.match(words)
        key, name = (f"{who}'s {words[own.end() :]}" if own else words for who in self.speaker[:2])
        self._named[key] = Subject(key, name, told_in)
        return self._named[key]


def given_names(text: str) -> set[str]:
    return {word for word in _NAME.findall(text) if "given_name" in classes(word.lower())}


def is_pronoun(words: str) -> bool:
    return _PRONOUN.fullmatch(words) is not None
