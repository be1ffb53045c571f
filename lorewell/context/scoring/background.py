"""Tracks a conversation in bounded memory: its term counts, its speakers and its open question."""

from collections.abc import Sequence
from itertools import islice

from lorewell.context.scoring.clauses import ParsedClause
from lorewell.core.language.text import words
from lorewell.schemas.recall.context import Background, ContextTurn

_MAX_TERMS = 1_500
_MAX_SPEAKERS = 16
_MAX_ASKED = 32
# Halving the counts here makes turn 10,000 look to the model like the turns it was fitted on.
_HALVE_AT = 800


class Listener:
    """A mutable `Background`, updated turn by turn."""

    def __init__(self, background: Background) -> None:
        self.turns = background.turns
        self.terms = dict(background.terms)
        self._speakers = background.speakers
        self._asker = background.asker
        self._asked = background.asked

    def background(self) -> Background:
        return Background(
            turns=self.turns,
            terms=self.terms,
            speakers=self._speakers,
            asker=self._asker,
            asked=self._asked,
        )

    def question_to(self, turn: ContextTurn) -> frozenset[str] | None:
        """The terms of the open question, if somebody else asked it."""
        return None if self._asker in (None, _who(turn)) else frozenset(self._asked)

    def is_chat(self, turn: ContextTurn, following: ContextTurn | None) -> bool:
        """Whether the turn is one person's to another, and not to an assistant."""
        roles = {each.role for each in (turn, following) if each}
        return roles == {"user"} and len(self._speakers) > 1

    def is_speaker(self, word: str) -> bool:
        """Whether a word is a speaker's name or the start of one, as "Sam" is of "Samantha"."""
        return len(word) > 1 and any(name.startswith(word) for name in self._speakers)

    def meet(self, turn: ContextTurn) -> None:
        names = [*self._speakers, *words(turn.speaker or turn.name or "")[:1]]
        self._speakers = tuple(dict.fromkeys(names))[-_MAX_SPEAKERS:]

    def hear(self, turn: ContextTurn, clauses: Sequence[ParsedClause]) -> None:
        self._count(_terms(clauses))
        if questions := [clause for clause in clauses if clause.is_question]:
            self._asker, self._asked = _who(turn), tuple(_terms(questions)[-_MAX_ASKED:])
        elif self._asker != _who(turn):
            self._asker, self._asked = None, ()

    def _count(self, terms: Sequence[str]) -> None:
        self.turns += 1
        for term in terms:
            self.terms[term] = self.terms.pop(term, 0) + 1
        for term in list(islice(self.terms, max(len(self.terms) - _MAX_TERMS, 0))):
            del self.terms[term]
        if self.turns >= _HALVE_AT:
            self.turns /= 2
            self.terms = {term: round(count / 2, 1) for term, count in self.terms.items()}


def _who(turn: ContextTurn) -> str:
    return turn.speaker or turn.name or turn.role


def _terms(clauses: Sequence[ParsedClause]) -> list[str]:
    found = (word.term for clause in clauses for word in clause.words if word.is_content)
    return list(dict.fromkeys(found))
