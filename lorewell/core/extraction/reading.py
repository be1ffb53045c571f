"""Reads a passage with the labeller: its clauses, and the objects, subjects and attributes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from lorewell.core.extraction import labels
from lorewell.core.extraction.words import Words
from lorewell.core.language.text import sentence_spans
from lorewell.schemas.ports import Labeller, Mask, Scores, Vectors

MIN_CLAUSE = 0.5
_MIN_OBJECT, _CLEAR_OBJECT = 0.4, 0.55
# In a clause that surely states something, the likeliest words are taken for its object.
_MIN_BEST_OBJECT = 0.1
_FLAG_ABOVE = 0.5
_SECOND_LOOK_BELOW = 0.8
_GIVEN_UP = 0.8
_MIN_CHANGE = 0.2
_LINKS = frozenset({"about", "of", "from", "with", "for", "at", "and", "or", "the", "my"})
_JOINS = regex.compile(r"(?i)(?:(?:about|of|from|in|on|with|for|at)(?: the| an?| my)?|['’]s)?")


class Mention(NamedTuple):
    """An object, with what is said of it. Ranges count words, the question's first."""

    words: range
    relation: str
    flags: frozenset[str]
    subject: range | None
    attribute: range | None
    certainty: float
    """The chance of its relation."""
    polarity: float
    """The chance that it is rightly taken as held, denied or ended."""
    chance: float
    """That the words are an object."""

    @property
    def is_clear(self) -> bool:
        return self.chance >= _CLEAR_OBJECT


class Clause(NamedTuple):
    words: range
    chance: float
    """That it is an earnest, lasting statement."""
    mentions: list[Mention]


@dataclass(frozen=True)
class Reading:
    words: Words
    """Those of the question, if there is one, and then those of the passage."""
    asked: int
    """How many of them are the question's."""
    vectors: Vectors
    scores: Vectors

    def text(self, words: range | None) -> str:
        if not words:
            return ""
        return self.words.text[self.words.spans[words[0]][0] : self.words.spans[words[-1]][1]]

    def mean(self, words: range, column: int | slice) -> Scores:
        means: Scores = self.scores[words.start : words.stop, column].mean(axis=0)
        return means

    @cached_property
    def is_foreign(self) -> bool:
        return bool(self.scores[self.asked :, labels.FOREIGN].mean() > 0.5)

    @cached_property
    def sentence_spans(self) -> list[tuple[int, int]]:
        return sentence_spans(self.words.text)

    def clauses(self) -> list[Clause]:
        chances = self.scores[:, labels.CLAUSE]
        inside = 1 - chances[:, labels.OUTSIDE]
        # An object is the surest sign of a fact, so it is inside a clause in any case.
        inside = np.maximum(inside, self._object_chances)
        inside[: self.asked] = 0
        found: list[Clause] = []
        if inside.max() <= MIN_CLAUSE:
            return found
        for words in _runs(_bridged(inside), self._cut_at_sentences(chances)):
            mentions = self._mentions(words, words) if found else self._answering(words)
            chance = float(inside[words.start : words.stop].mean())
            found.append(Clause(words, chance, mentions or self._best_guess(words)))
        return found

    def _cut_at_sentences(self, chances: Scores) -> Scores:
        """A sentence opens a new clause, except in an answer such as "Yes. Twice a week."."""
        starts = set() if self.asked else {start for start, _ in self.sentence_spans}
        cut = chances.copy()
        cut[[start in starts for start, _ in self.words.spans], labels.OPENS] = 2
        return cut

    def change(self) -> Clause | None:
        """The words that sound most like a change of something said before, however faintly."""
        chances = self.scores[:, labels.OUTDATES].copy()
        chances[: self.asked] = 0
        if (best := chances.max()) < _MIN_CHANGE:
            return None
        words = next(run for run in _runs(chances > best / 2) if chances[run].max() == best)
        mentions = self._best_guess(words) or [self._mention(words, (words,))]
        return Clause(words, float(best), mentions)

    @cached_property
    def _object_chances(self) -> Scores:
        chances: Scores = self.scores[:, labels.ROLE][:, [labels.OPENS, labels.CONTINUES]].sum(1)
        return chances

    def _answering(self, clause: range) -> list[Mention]:
        """The first clause may answer the question, whose words it then borrows."""
        question = range(self.asked)
        own = self._mentions(clause, clause, question)
        # Of "Porto or Ghent?", only the answer tells which.
        is_choice = own and " or " in self.text(question)
        return [*self._mentions(question, question), *own] if self.asked and not is_choice else own

    def _mentions(self, within: range, *context: range) -> list[Mention]:
        chosen = np.zeros(len(self.scores), np.bool_)
        chosen[within] = self._object_chances[within] > _MIN_OBJECT
        runs = _runs(chosen, self.scores[:, labels.ROLE])
        found: list[Mention] = []
        for words in self._whole(runs, within):
            while len(words) > 1 and self.text(words[-1:]).lower() in _LINKS:
                words = words[:-1]
            mention = self._mention(words, context)
            if found and self._are_one(found[-1], mention):
                mention = self._mention(range(found.pop().words.start, words.stop), context)
            found.append(mention)
        return found

    def _are_one(self, first: Mention, second: Mention) -> bool:
        """As "books" and "gardens" in "books about gardens", but not the items of a list."""
        gap = range(first.words.stop, second.words.start)
        is_alike = (first.relation, first.flags) == (second.relation, second.flags)
        is_place = first.relation in ("lives_in", "comes_from") and self.text(gap) == ","
        is_joined = len(gap) <= 2 and _JOINS.fullmatch(self.text(gap)) is not None
        return is_alike and (is_place or is_joined)

    def _best_guess(self, clause: range) -> list[Mention]:
        chances = self._object_chances
        best = chances[clause].max()
        chosen = np.zeros(len(chances), np.bool_)
        chosen[clause] = chances[clause] >= max(best / 2, _MIN_BEST_OBJECT)
        runs = self._whole(_runs(chosen, self.scores[:, labels.ROLE]), clause)
        return [self._mention(run, (clause,)) for run in runs if chances[run].max() == best]

    def _mention(self, words: range, context: tuple[range, ...]) -> Mention:
        relations, chances = self.mean(words, labels.RELATION), self.mean(words, labels.FLAG)
        flags = {name for name, it in zip(labels.FLAGS, chances, strict=True) if it > _FLAG_ABOVE}
        denied, ended = chances[:2]
        polarity = min(max(denied, 1 - denied), max(ended, 1 - ended))
        # "Not any more" is both a denial and an ending, and either reading will do.
        if "used to" not in self.text(context[0]) and denied + ended > _GIVEN_UP:
            flags = flags - {"not", "ended"} | {"not" if denied > ended else "ended"}
            polarity = min(denied + ended, 1)
        return Mention(
            words,
            labels.RELATIONS[relations.argmax()],
            frozenset(flags),
            self._subject(words, context),
            self._nearest(labels.ATTRIBUTE, words, context),
            certainty=float(relations.max()),
            polarity=float(polarity),
            chance=float(self._object_chances[words].mean()),
        )

    def _subject(self, of: range, context: tuple[range, ...]) -> range | None:
        """None if it is the speaker, even together with another: "my sister and I"."""
        found = self._nearest(labels.SUBJECT, of, context)
        after = found and self.words.text[self.words.spans[found[-1]][1] :]
        return None if after and after[:7].lower() == " and i " else found

    def _nearest(self, role: int, to: range, context: tuple[range, ...]) -> range | None:
        """The words in that role that last came before, or else the first after."""
        has_role = self.scores[:, labels.ROLE].argmax(axis=1) == role
        has_role[to] = False
        for within in context:
            found = [run for run in _runs(has_role) if run.start in within]
            if found := self._whole(iter(found), within):
                return next((run for run in reversed(found) if run.start < to.start), found[0])
        return None

    def _whole(self, runs: Iterator[range], within: range) -> list[range]:
        """Widens each run to whole addresses, numbers and names: "Fly.io", not "Fly"."""
        found: list[range] = []
        for run in runs:
            words = self.words.widened(run, within)
            if found and words.start < found[-1].stop:
                words = range(found.pop().start, words.stop)
            found += [words] if words else []
        return found


def read(labeller: Labeller, passage: str, question: str = "", speaker: str = "") -> Reading:
    words, asked = Words.of(passage), Words.of(question) if question else None
    vectors, features = inputs_of(labeller, words, asked, speaker)
    both = Words.of(f"{question}\n{passage}") if asked else words
    count = len(asked.spans) if asked else 0
    reading = Reading(both, count, vectors, labeller.scores(vectors, features))
    clauses = [] if asked else reading.clauses()
    # One clause's relation can rub off on the next, so a doubtful one is also read by itself.
    for clause in clauses if len(clauses) > 1 else ():
        if any(mention.certainty < _SECOND_LOOK_BELOW for mention in clause.mentions):
            own = slice(clause.words.start, clause.words.stop)
            alone = labeller.scores(vectors[own], features[own])[:, labels.RELATION]
            reading.scores[own, labels.RELATION] = (
                reading.scores[own, labels.RELATION] + alone
            ) / 2
    return reading


def inputs_of(
    labeller: Labeller, words: Words, question: Words | None, speaker: str
) -> tuple[Vectors, NDArray[np.int64]]:
    # The index encodes a passage after its speaker's name. Doing the same shares that pass.
    lead = Words.of(f"{speaker}:").each if speaker else []
    vectors, features = labeller.vectors([*lead, *words.each])[len(lead) :], words.features()
    if question is None:
        return vectors, features
    return (
        np.concatenate([labeller.vectors(question.each), vectors]),
        np.concatenate([question.features(asked=True), features]),
    )


def _bridged(inside: Scores) -> Mask:
    """A doubtful word between two that are in a clause is in it too."""
    sure: Mask = inside > MIN_CLAUSE
    sure[1:-1] |= sure[:-2] & sure[2:] & (inside[1:-1] > MIN_CLAUSE / 2)
    return sure


def _runs(chosen: Mask, chances: Scores | None = None) -> Iterator[range]:
    """The runs of chosen words, cut where `chances` say that a new one opens."""
    opens = chosen.copy()
    opens[1:] ^= chosen[:-1]
    if chances is not None:
        opens |= chances[:, labels.OPENS] > chances[:, labels.CONTINUES]
    for start, stop in pairwise([*np.flatnonzero(opens).tolist(), len(chosen)]):
        if chosen[start]:
            yield range(start, stop)
