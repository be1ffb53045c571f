"""What a clause says, with tense, negation and helper verbs read off into flags."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Literal

from lorewell.core.extraction.parsing.clauses import Clause
from lorewell.core.extraction.parsing.phrases import is_a, noun_phrase
from lorewell.core.extraction.parsing.tokens import Phrase, Token, has_tag, has_word, mentions
from lorewell.core.language.dates import DateMention

Tense = Literal["present", "past", "future", "abandoned"]

# Adverbs that show where an object ends, or that it is incomplete.
_TIES = frozenset({"not", "instead", "rather", "about", "together", "so", "there"})
_REACH = 12
_DAYS_OF_NEWS = 120
_TIME_LINKS = frozenset({"on", "in", "at", "since", "until", "by", "from", "for", "through", "of"})


@dataclass(frozen=True, slots=True)
class Predication:
    clause: Clause
    core: Phrase
    """The main verb and what it takes, without adverbs and times."""
    tense: Tense
    """The present perfect counts as past, unless it goes on, as "have been living" does.

    A future in the past, as in "was going to", is abandoned.
    """
    perfect: bool
    progressive: bool
    negated: bool
    ceased: bool
    """ "Used to", "stopped"."""
    begun: bool
    """ "Started"."""
    today: date

    @property
    def verb(self) -> Token:
        return self.core[0]

    @property
    def helpers(self) -> Phrase:
        return self.clause.helpers

    @property
    def date(self) -> DateMention | None:
        return next((token.date for token in self.own_words if token.date), None)

    @property
    def own_words(self) -> Phrase:
        """Without the far end of a long clause, whose dates are those of other things."""
        rest = self.clause.rest[:_REACH]
        others = (n for n, t in enumerate(rest) if n > 1 and t.tag in {"WDT", "WP", "WRB", "VBZ"})
        return self.clause.lead + self.clause.verbs + rest[: next(others, len(rest))]

    @property
    def is_obliged(self) -> bool:
        """ "Have to", "need to"."""
        return any(a.is_a("obligation") and b.tag == "TO" for a, b in pairwise(self.helpers))

    @property
    def is_news(self) -> bool:
        """Undated, or dated within the last few months."""
        return self.date is None or (self.today - self.date.last).days < _DAYS_OF_NEWS

    @property
    def lasts_until(self) -> bool:
        return has_word(self.own_words, "until", "through")

    def says(self, *names: str) -> bool:
        return mentions(self.own_words, *names)


def predication_of(clause: Clause, today: date) -> Predication:
    helpers, verb = clause.helpers, clause.verb
    lemmas = [token.lemma for token in helpers if token.is_verb]
    has = "have" in lemmas or (has_word(helpers, "'s") and verb.tag != "VBG")
    perfect = has and not has_tag(helpers, "TO")
    progressive = "be" in lemmas and has_tag(clause.verbs, "VBG")
    tense = _tense(clause, perfect=perfect, progressive=progressive)
    if verb.word == "got" and _means_have(clause.rest, perfect=perfect):
        verb = Token("have", verb.start, verb.end, "VBP", "have")
        tense, perfect = "present", False
    trailing = clause.rest[: next((n for n, t in enumerate(clause.rest) if t.tag != "RB"), 0)]
    denials = sum(t.is_a("negation") or t.lemma == "refuse" for t in clause.verbs + trailing)
    quits = any(token.is_a("cease") or token.lemma == "give" for token in helpers)
    return Predication(
        clause,
        core=(verb, *_essentials(clause.rest), *(clause.company if verb.is_a("mutual") else ())),
        tense=tense,
        perfect=perfect,
        progressive=progressive,
        negated=denials % 2 == 1,
        ceased=tense != "future" and (quits or has_word(helpers, "used")),
        begun=tense != "future" and mentions(helpers, "begin"),
        today=today,
    )


def _means_have(rest: Phrase, *, perfect: bool) -> bool:
    """As "got" does in "I've got a van" and "I got two kids", but not in "I've got married"."""
    if perfect:
        return not (rest and rest[0].tag in {"VBN", "JJ"} and len(noun_phrase(rest)) < 2)
    words = noun_phrase(rest)
    return bool(words) and words[0].tag in {"CD", "DT"} and is_a(words, "kin", "sibling")


def _tense(clause: Clause, *, perfect: bool, progressive: bool) -> Tense:
    first, helpers = clause.first_verb, clause.helpers
    is_done = first.word == "quit" or has_word(helpers, "just", "recently")
    is_past = first.tag in {"VBD", "VBN"} or (first.is_a("same_in_past") and is_done)
    if first.word in {"will", "shall"} or mentions(helpers, "resolve_to", "wish_to"):
        return "abandoned" if is_past and not perfect and first.lemma != "decide" else "future"
    if mentions(helpers, "begin", "cease") and not progressive:
        return "present"
    return "past" if is_past or (perfect and not progressive) else "present"


def _essentials(rest: Phrase) -> list[Token]:
    kept: list[Token] = []
    for token in rest:
        if token.tag == "TIME":
            while kept and (kept[-1].word in _TIME_LINKS or kept[-1].word in {"the", "back"}):
                kept.pop()
        elif token.tag != "RB" or token.is_a("particle") or (kept and token.word in _TIES):
            kept.append(token)
    while kept and kept[-1].is_punctuation:
        kept.pop()
    return kept
