"""Words a calendar date so that it fits the sentence in place of a relative one."""

from lorewell.core.language.dates.context import DETERMINERS, Phrase, word_set
from lorewell.core.language.dates.periods import DateRange

_PREPOSITIONS = word_set(
    """until till til untill by since from before after for of to through thru during than about
    around between within throughout all due starting"""
)
# These are as often the tail of a verb: "I moved in yesterday".
_PARTICLES = word_set("in on over")
_VERBS = word_set("is was isn't wasn't will would has had marks works sounds looks feels felt went")
_AFTER_IS = word_set("a an the my our been going gonna not so just")
_CLAUSE_OPENERS = word_set(", : - and but so because that think hope if") | {""}


def reword(phrase: Phrase, period: DateRange) -> tuple[str, int]:
    """The words that take the phrase's place, and the offset at which the text goes on."""
    end = phrase.match.end()
    possessive = phrase.match.string.startswith("'s", end)
    if possessive and _AFTER_IS.isdisjoint(phrase.after[2:3]) and phrase.after[2:]:
        words, end = f"the {period.label}", end + 2
    elif phrase["stage"]:
        led = phrase.previous in _PREPOSITIONS | _PARTICLES
        words = f"{'' if led else 'in '}mid-{period.noun}"
    elif phrase["month"] and phrase.previous in DETERMINERS - {"that", "one", "her"}:
        words = period.label  # "my June 30 deadline"
    elif possessive or _has_its_preposition(phrase, period) or _is_subject(phrase):
        words = period.noun
    else:
        words = f"{period.preposition} {period.noun}".lstrip()
    after_semicolon = phrase.text.endswith("; ", 0, phrase.match.start())
    if not phrase.before and not after_semicolon and phrase.capitalised():
        words = words[0].upper() + words[1:]
    return words, end


def _has_its_preposition(phrase: Phrase, period: DateRange) -> bool:
    if phrase.previous in _PARTICLES:
        named = not phrase["which"] and (phrase["month"] or phrase["weekday"])
        return bool(named or phrase.previous == period.preposition or phrase.match[0][:3] == "the")
    if phrase.previous in ("early", "late") and not phrase["which"]:
        return bool(phrase["month"])
    return phrase.previous in _PREPOSITIONS


def _is_subject(phrase: Phrase) -> bool:
    return phrase.previous in _CLAUSE_OPENERS and phrase.following in _VERBS
