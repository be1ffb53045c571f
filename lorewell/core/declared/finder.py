"""`TypeFinder`: finds a schema's types in a sentence, from their few examples and with no LLM."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import regex

from lorewell.core.declared.signals import Prototype, Sentence
from lorewell.core.extraction import labels
from lorewell.core.extraction.relations import RELATIONS
from lorewell.core.language.text import fold, terms
from lorewell.schemas.memory.fact_types import FactType
from lorewell.schemas.ports import Labeller, Scores, Vectors

# Log-odds.
STATED = 0.0
TOUCHED = -0.5
"""Below even odds, since to store what must not be is worse than to lose a sentence."""
_OF_A_CLAUSE, _CLAUSE_WORDS = 1.0, 3
"""A sentence has many clauses in which to go wrong, so each must be this much surer."""
_WORTH_READING = -3.0
_OF_THE_VALUE = 1.5
"""A word belongs to a value if it is no further than this below the likeliest, or above zero."""
_LISTED, _LISTED_AND_NAMED = 1.0, 3.0
"""What it adds that a value is one that its type lists, and that it is beside the type's name."""
_CLAUSE_BREAK = regex.compile(
    r"(?i)[,;:] | [-–—] | (?=(?:but|because|since|as|so|and) (?:I|my|we|our|you|your)\b)"
    r"|(?<=\w \w+ \w+) (?=(?:I|we) )"
)
_OF_HEALTH = [
    labels.RELATION.start + at
    for at, name in enumerate(labels.RELATIONS)
    if RELATIONS[name].category == "health"
]
_MIN_HEALTH = 0.15
_ANSWER_WORDS = 4
_ASKS_YOU = regex.compile(r"(?i)\b(?:what|which|who|where|when|how)\b.*\b(?:you|your)\b")
_NO_VALUE = regex.compile(
    r"(?i)[?\[]|n['’]t\b|\b(?:i|no|not|none|yes|ok|okay|thanks|sorry|idk|dunno|unsure|wait)\b"
)

Weights = Mapping[str, Vectors]


class Found(NamedTuple):
    declared: FactType
    value: str
    negated: bool
    ended: bool


@cache
def shipped_weights() -> Weights:
    """`benchmarks/fact_types.py` writes them."""
    with (files(__package__) / "data/types.npz").open("rb") as file, np.load(file) as saved:
        return dict(saved)


class TypeFinder:
    """It reads the examples when it first needs them. Threads may share one."""

    def __init__(
        self, types: Sequence[FactType], labeller: Labeller, weights: Weights | None = None
    ) -> None:
        self.types, self._labeller = types, labeller
        self._weights = weights or shipped_weights()

    @cached_property
    def prototypes(self) -> list[Prototype]:
        return [Prototype(each, self.read, self._weights["talk"]) for each in self.types]

    def read(self, text: str) -> Sentence:
        """The text must have a word."""
        return Sentence(text, self._labeller, self._weights["centre"])

    def touching(self, said: Sentence, prototype: Prototype) -> float:
        """The log-odds that the sentence is about the type at all."""
        return float(self._odds("topic", prototype.of_topic(said)))

    def is_barred(self, sentence: str, bar: float = TOUCHED) -> bool:
        """Whether the sentence, or one of its clauses, is about a type that is never stored."""
        barred = [each for each in self.prototypes if each.declared.never_stored]
        if not (barred and terms(sentence)):
            return False
        clauses = (it for it in _CLAUSE_BREAK.split(sentence) if len(it.split()) >= _CLAUSE_WORDS)
        bars = dict.fromkeys(clauses, bar + _OF_A_CLAUSE) | {sentence: bar}
        bars_health = any(each.declared.category == "health" for each in barred)
        return any(
            any(self.touching(said, prototype) > bars[said.text] for prototype in barred)
            or (bars_health and said.text == sentence and _tells_of_health(said))
            for said in map(self.read, bars)
        )

    def stated(self, said: Sentence) -> Iterator[Found]:
        """The values that the speaker gives. Words that fit several types go to the likeliest."""
        offers = [
            (self._odds("statement", signals) + _listed(said, prototype, value), declared, value)
            for prototype in self.prototypes
            if not (declared := prototype.declared).never_stored
            for value, signals in self.candidates(said, prototype)
        ]
        taken, filled = set[int](), set[str]()
        for chance, declared, value in sorted(offers, key=lambda offer: -offer[0]):
            if chance > STATED and taken.isdisjoint(value) and declared.name not in filled:
                taken.update(value)
                filled.update([] if declared.many else [declared.name])
                yield _found(said, declared, value)

    def answered(self, question: str, answer: str) -> list[Found]:
        """For "Which plan are you on?" and "Pro": the answer, read as a value of that type."""
        is_bare = len(answer.split()) <= _ANSWER_WORDS and _NO_VALUE.search(answer) is None
        if not (is_bare and terms(answer) and _ASKS_YOU.search(question)):
            return []
        asked = self.read(question)
        kept = (each for each in self.prototypes if not each.declared.never_stored)
        odds, declared = max(
            ((self.touching(asked, each), each.declared) for each in kept), key=lambda it: it[0]
        )
        said = self.read(declared.plainly(answer.rstrip(".! ")))
        return [each for each in self.stated(said) if odds > TOUCHED and each.declared == declared]

    def candidates(self, said: Sentence, prototype: Prototype) -> Iterator[tuple[range, Scores]]:
        """The words that may be a value of the type, with the signals that they are."""
        if self.touching(said, prototype) <= _WORTH_READING:
            return
        odds = self._odds("word", prototype.of_words(said))
        for value in _values_in(said, prototype.declared, odds):
            if prototype.may_be_held(said, value):
                yield value, prototype.of_statement(said, value, odds)

    def _odds(self, model: str, signals: Scores) -> Scores:
        odds: Scores = signals @ self._weights[model][1:] + self._weights[model][0]
        return odds


def _tells_of_health(said: Sentence) -> bool:
    """By the general extractor, which has learnt far more ways to say it than any examples show."""
    is_object = said.scores[:, labels.ROLE][:, [labels.OPENS, labels.CONTINUES]].sum(axis=1)
    return bool((is_object * said.scores[:, _OF_HEALTH].sum(axis=1)).max() > _MIN_HEALTH)


def _listed(said: Sentence, prototype: Prototype, value: range) -> float:
    if not prototype.declared.values:
        return 0
    return _LISTED_AND_NAMED if prototype.beside_name(said)[value].any() else _LISTED


def _values_in(said: Sentence, declared: FactType, odds: Scores) -> list[range]:
    """The runs of words that may be values: the listed ones, or else the likeliest."""
    if declared.values:
        longest_first = sorted(declared.values, key=len, reverse=True)
        listed = regex.finditer(r"(?i)(?<!\w)\L<values>(?!\w)", said.text, values=longest_first)
        places = (np.flatnonzero(said.within([each.span()])) for each in listed)
        return [range(each[0], each[-1] + 1) for each in places if len(each)]
    edges = np.diff(odds > min(odds.max() - _OF_THE_VALUE, 0), prepend=False, append=False)
    runs = (range(*pair) for pair in np.flatnonzero(edges).reshape(-1, 2).tolist())
    likely = [run for run in runs if odds[run].max() >= min(odds.max(), 0)]
    whole = (said.words.widened(run, range(len(odds))) for run in likely)
    return [
        run
        for run in whole
        if run and any(each[0].isalnum() for each in said.folded[run.start : run.stop])
    ]


def _found(said: Sentence, declared: FactType, words: range) -> Found:
    value = said.text[said.words.spans[words[0]][0] : said.words.spans[words[-1]][1]]
    value = next((each for each in declared.values if fold(each) == fold(value)), value)
    denied, ended = said.scores[words, labels.FLAG].mean(axis=0)[:2]
    is_over = bool(denied + ended > 0.5)
    return Found(
        declared, value, is_over and bool(denied > ended), is_over and bool(ended >= denied)
    )
