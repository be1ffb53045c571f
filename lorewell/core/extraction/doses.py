"""Doses, each under its own predicate, so that the evening's does not replace the morning's."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from lorewell.core.extraction import phrases
from lorewell.core.extraction.finding import Finding
from lorewell.core.extraction.people import Person
from lorewell.core.extraction.predication import Predication
from lorewell.core.extraction.tokens import Phrase, mentions, spell
from lorewell.core.extraction.wording import from_template

_AMOUNT = regex.compile(r"(?i)(\d[\d.,]*) ?(mg|mcg|µg|g|ml|iu|units?|milligrams?|micrograms?)\b")


def doses(said: Predication, who: Person) -> Iterator[Finding]:
    takes = said.verb.lemma in {"take", "inject"} or spell(said.core[1:2]) == "on"
    if not takes or said.negated or not (said.tense == "present" or said.ceased):
        return
    drug = ""
    for part in _parts(said.clause.rest):
        amount = _AMOUNT.search(spell(part))
        drug = _drug(part) or drug  # "5 mg of Zalto at noon and 10 mg at night"
        if amount and drug:
            times = [f"{token.lemma}_" for token in part if token.is_a("time_of_day")][:1]
            predicate = "".join([*times, "dose_of_", drug.lower().replace(" ", "_")])
            stated = f"{amount[1]} {amount[2].lower()}"
            finding = Finding(who, predicate, stated, "health", exclusive=True, ended=said.ceased)
            named = "" if drug in spell(part) else f"{drug}, "
            words = tuple(t for t in part[part[0].word == "on" :] if t.word != "now")
            yield replace(finding, text=from_template(f"take {named}{{}}", words, finding))


def _parts(rest: Phrase) -> Iterator[Phrase]:
    cuts = [at for at, token in enumerate(rest) if token.tag == "CC"]
    for start, end in zip([-1, *cuts], [*cuts, len(rest)], strict=True):
        yield rest[start + 1 : end]


def _drug(part: Phrase) -> str:
    for at, token in enumerate(part):
        is_measure = token.is_a("number", "dose_unit", "time_of_day", "span", "frequency")
        if (
            token.is_noun
            and not is_measure
            and (token.is_a("drug", "name") or spell(part[at - 1 : at]) == "of")
        ):
            words = phrases.noun_phrase(part[at:])
            end = next(
                (n for n in range(len(words)) if mentions(words[n : n + 1], "number", "frequency")),
                len(words),
            )
            return spell(words[: max(end, 1)])
    return ""
