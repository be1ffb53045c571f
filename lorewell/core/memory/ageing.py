"""Tells which facts are true only of their day, such as an age, a plan or an illness."""

import regex

from lorewell.schemas.memory.memories import Fact

# Longer numbers are years, postcodes and ids, which do not drift.
_AMOUNT = (
    r"(?<![\w.:/+-])\d{1,3}(?![\d:/-])|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven"
    r"|twelve|\w{3,5}teen|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ies))\b"
)
_PASSING = (
    r"\b(?:age[ds]?|years? old|weigh(?:s|t)?|height|salary|earns?|pregnant|currently|temporarily"
    r"|at the moment|right now|for now|these days|(?:is|am|are|'m) (?:still )?\w{2,}ing)\b"
)
_OF_ITS_DAY = regex.compile(f"{_AMOUNT}|{_PASSING}", regex.IGNORECASE)


def is_of_its_day(fact: Fact) -> bool:
    """Errs towards yes: a needless date costs a few tokens, and a missing one misleads."""
    if fact.category == "instruction" or fact.misdated or fact.keyed:
        return False
    return (
        fact.category == "plan"
        or fact.valid_to is not None
        or (fact.category == "health" and "allerg" not in fact.text.lower())
        or bool(_OF_ITS_DAY.search(f"{fact.predicate.replace('_', ' ')}: {fact.text}"))
    )


def told(fact: Fact) -> str:
    """The fact's text for a place that shows no date of its own, such as a summary."""
    if not is_of_its_day(fact):
        return fact.text
    return f"{fact.text.removesuffix('.')} (as of {fact.last_confirmed:%Y-%m-%d})."
