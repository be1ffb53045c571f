"""Whom a clause is about."""

from dataclasses import dataclass

from lorewell.core.extraction.parsing.tokens import Phrase, Token, has_tag, spell
from lorewell.schemas.memory.statement import Turn

OWN = frozenset({"my", "our"})


@dataclass(frozen=True, slots=True)
class Person:
    subject: str
    name: str
    is_speaker: bool = False


class Cast:
    """The people of one turn, so that "she" can be the sister of the sentence before."""

    def __init__(self, turn: Turn) -> None:
        self.speaker = Person(turn.subject, turn.name, is_speaker=True)
        self._latest: Person | None = None
        self._names: set[str] = set()

    def notice(self, sentence: Phrase) -> None:
        """Once two people have been named, there is no telling who "she" is."""
        self._names.update(token.word for token in sentence if token.is_a("given_name"))

    def resolve(self, subject: Phrase) -> Person | None:
        words = [token.word for token in subject]
        if {"i", "we"} & {*words} or words[:2] == ["me", "and"] or words[-2:] == ["and", "me"]:
            return self.speaker
        if words in (["he"], ["she"]):
            return self._latest if len(self._names) < 2 else None
        is_named = 0 < len(subject) < 3 and subject[0].is_a("given_name")
        if is_named and subject[-1].is_a("name"):
            return self._introduce(Person(name := proper(subject), name))
        return self.relative(subject)

    def relative(self, phrase: Phrase) -> Person | None:
        """ "My older sister" or "my friend Marta"; a name, where given, is the better key."""
        role, name = role_and_name(phrase)
        if not role:
            return None
        role = tuple(token for token in role if not token.is_a("age"))
        described = f"{self.speaker.name}'s {spell(role)}"
        if name:
            return self._introduce(Person(proper(name), f"{described} {proper(name)}"))
        return self._introduce(Person(f"{self.speaker.subject}'s {spell(role).lower()}", described))

    def _introduce(self, person: Person) -> Person:
        self._latest = person
        return person


def role_and_name(phrase: Phrase) -> tuple[Phrase, Phrase]:
    """ "Best friend" and "Marta" from "my best friend, Marta"; nothing if it is no such phrase."""
    if not phrase or phrase[0].word not in {*OWN, "a", "an"}:
        return (), ()
    words = tuple(token for token in phrase[1:] if token.tag != ",")
    ends = [at + 1 for at, token in enumerate(words) if token.is_a("relative", "pet")]
    if not ends or has_tag(words, "CC", "IN"):
        return (), ()
    role, name = words[: ends[-1]], words[ends[-1] :]
    return (role, name) if all(token.is_a("name") for token in name) else ((), ())


def proper(name: Phrase) -> str:
    text = spell(name).strip("\"“”'‘’")
    return text.title() if text.islower() else text


def is_personal_name(token: Token) -> bool:
    if token.is_a("given_name"):
        return True
    return (
        token.is_a("name") and token.is_noun and not token.is_a("language", "nationality", "month")
    )
