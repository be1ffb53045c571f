"""Doses, each under its own predicate, so that the evening's does not replace the morning's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import regex

from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.predication import Predication
from lorewell.core.extraction.parsing.tokens import Phrase, Token, spell
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.people import Person
from lorewell.core.extraction.rules.wording import from_template, third_person

_AMOUNT = regex.compile(r"(?i)(\d[\d.,]*) ?(mg|mcg|µg|g|ml|iu|units?|milligrams?|micrograms?)\b")
_OF = Token("of", 0, 0, "IN", "of")


def doses(said: Predication, who: Person) -> Iterator[Finding]:
    takes = said.verb.lemma in {"take", "inject"} or spell(said.core[1:2]) == "on"
    if spell(said.core[1:2]) == "prescribed" and said.is_news and not said.negated:
        yield from _listed(tuple(t for t in said.clause.rest[1:] if not t.date), who, ended=False)
    elif takes and not said.negated and (said.tense == "present" or said.ceased):
        yield from _listed(said.clause.rest, who, ended=said.ceased)
    elif who.is_speaker:
        yield from prescribed(said, who)


def prescribed(said: Predication, speaker: Person) -> Iterator[Finding]:
    """ "My doctor put me on 20 mg of Zalto", "I cut my Zalto to 10 mg"."""
    rest = said.clause.rest
    is_mine = bool(rest) and rest[0].word in {"me", "my"}
    if said.verb.is_a("dosing") and said.tense == "past" and is_mine and not said.negated:
        # The last amount is the new one: "from 10 mg to 20 mg".
        changes = [at for at, token in enumerate(rest) if token.word in {"from", "to"}]
        words = (*rest[changes[-1] + 1 :], _OF, *rest[1 : changes[0]]) if changes else rest[1:]
        words = tuple(t for t in words if t.lemma != "dose" and not t.date)
        yield from (replace(each, changes=True) for each in _listed(words, speaker, ended=False))


def _listed(rest: Phrase, who: Person, *, ended: bool) -> Iterator[Finding]:
    drug = ""
    for part in _parts(rest):
        amount = _AMOUNT.search(spell(part))
        drug = _drug(part) or drug  # "5 mg of Zalto at noon and 10 mg at night"
        if amount and drug:
            times = [f"{word}_" for word in phrases.times_of_day(part)[:1]]
            predicate = "".join([*times, "dose_of_", drug.lower().replace(" ", "_")])
            stated = f"{amount[1]} {amount[2].lower()}"
            finding = Finding(who, predicate, stated, "health", exclusive=True, ended=ended)
            named = "" if drug in spell(part) else f"{drug}, "
            told = named + third_person(t for t in part[part[0].word == "on" :] if t.word != "now")
            text = from_template("take {}", told, finding)
            yield replace(finding, text=text, words=part, drug=drug)


def _parts(rest: Phrase) -> Iterator[Phrase]:
    cuts = [at for at, token in enumerate(rest) if token.tag == "CC"]
    for start, end in zip([-1, *cuts], [*cuts, len(rest)], strict=True):
        yield rest[start + 1 : end]


def _drug(part: Phrase) -> str:
    for at, token in enumerate(part):
        is_measure = token.is_a("number", "dose_unit", "time_of_day", "span", "frequency")
        is_named = token.is_a("drug", "name") or spell(part[at - 1 : at]) == "of"
        if token.is_noun and is_named and not is_measure:
            words = phrases.noun_phrase(part[at:])
            name = takewhile(lambda word: not word.is_a("number", "frequency"), words[1:])
            return spell([*words[:1], *name])
    return ""
