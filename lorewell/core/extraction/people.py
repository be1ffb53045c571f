"""Whom or what a clause is about."""

from typing import NamedTuple

import regex

from lorewell.core.extraction.reading import Mention, Reading
from lorewell.schemas.memory.statement import Turn

_OWN = regex.compile(r"(?i)^(?:my|our|your) +")
_SPEAKER = regex.compile(r"(?i)i|we|me|you")
_PRONOUN = regex.compile(r"(?i)s?he|they|it|who|which|his|her|their|its|this|that")
_RELATIVE = regex.compile(r"\b(?i:my|our) \w+(?: \p{Lu}\w+)?")


class Subject(NamedTuple):
    key: str
    """The fact's subject. A role stays beside a name, which keeps two Robins apart."""
    name: str
    """The same, for a fact's text."""


class Cast:
    """The people and things named so far, so that "she" can be the sister of the last sentence."""

    def __init__(self, turn: Turn) -> None:
        self.speaker = Subject(turn.subject, turn.name)
        self._named: dict[Subject, None] = {}

    def subject_of(self, mention: Mention, reading: Reading) -> Subject | None:
        """None for a pronoun that could mean nobody, or several."""
        words = " ".join(reading.text(mention.subject).split())
        if is_pronoun(words):
            return next(iter(self._named)) if len(self._named) == 1 else None
        if not words or _SPEAKER.fullmatch(words):
            if mention.relation == "kin":
                self._introduce(f"my {reading.text(mention.words)}")
            return self.speaker
        return self._introduce(words)

    def recall(self, earlier: str) -> bool:
        """Takes "my sister" from earlier words, if nobody is named yet and they name just one."""
        found = set(_RELATIVE.findall(earlier))
        if self._named or len(found) != 1:
            return False
        self._introduce(found.pop())
        return True

    def _introduce(self, words: str) -> Subject:
        subject = Subject(
            *(_OWN.sub(lambda _, who=who: f"{who}'s ", words) for who in self.speaker)
        )
        self._named[subject] = None
        return subject


def is_pronoun(words: str) -> bool:
    return _PRONOUN.fullmatch(words) is not None
