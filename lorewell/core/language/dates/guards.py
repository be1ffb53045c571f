"""Checks that tell a date from what only looks like one: a name, a verb, a habit or an amount."""

from lorewell.core.language.dates.context import DETERMINERS, Phrase, word_set
from lorewell.core.language.dates.notation import WEEKDAYS

_ALSO_WORDS = word_set("may march mar sat sun wed mon spring fall")
_ALSO_PEOPLE = word_set("jan april may june august summer autumn")
SURE_LEADS = word_set("in since until till til during early late mid")
LEADS = SURE_LEADS | word_set("on by from before after through around for of to between starting")
CLOSERS = word_set(
    """, ) - – — : and or but so at in on for to with when because if as i i'm i'll we he she they
    it my the is was will too though then this last next"""
) | {""}
WEEKLY = word_set("mornings lunchtimes afternoons evenings nights")
YEARLY = word_set("birthday birthdays bday anniversary born")
_NAMED_DAYS = word_set(
    "black good cyber easter palm ash fat taco happy casual first second third fourth other"
)
NOWADAYS = word_set("world society age economy market youth standards landscape")
SEEMS = word_set("feel feels felt seem seems seemed remember")
_RANGE_WORDS = word_set("to through thru - –")
_NOT_PLURALS = word_set("this thanks things unless plus works sounds suits seems starts marks does")
_MEASURES = word_set("people ms px kg km mg ml mb gb rpm kcal usd eur feet x $ € £ +")
HOW_LONG = word_set("times time once twice takes take could learn hours days much many best most")


def other_year(phrase: Phrase) -> bool:
    """Whether the sentence names a year other than the current one: "In 2019 we met in March"."""
    if "ago" in phrase.before[:3] and not {"year", "years"}.isdisjoint(phrase.before[:4]):
        return True
    years = (word for word in phrase.before + phrase.after[:6] if len(word) == 4)
    return any(
        year.isdigit() and "1900" < year < "2100" and year != str(phrase.today.year)
        for year in years
    )


def is_title(phrase: Phrase) -> bool:
    """Whether it is part of a title: "USA Today", "Edge of Tomorrow", the song "Yesterday"."""
    start, end = phrase.match.span()
    if not phrase.text[start:end].istitle() or not phrase.before:
        return False
    if phrase.previous in ('"', "“", "'") and phrase.following in ('"', "”", "'"):
        return True
    earlier = "".join(phrase.text[max(0, start - 30) : start].split()[-1:])
    in_name = len(phrase.before) > 1 and earlier.isalpha() and earlier.isupper()
    return phrase.previous in ("of", "the", "song") or (in_name and phrase.previous != "i")


def is_ordinal(phrase: Phrase) -> bool:
    """Whether "last" or "next" counts within something else: "my last year at school"."""
    if not phrase.match[0].startswith(("last", "past", "next", "coming")):
        return False
    owned = phrase.previous in DETERMINERS - {"that", "one", "her"}
    return owned or phrase.following == "of" or phrase.match[0].startswith(("past", "coming"))


def means_a_date(phrase: Phrase, group: str) -> bool:
    """Whether a word that has other meanings ("may", "sat") is used as a date here."""
    if phrase[group] not in _ALSO_WORDS:
        return True
    led = phrase.previous in LEADS - {"of", "to", "for", "in"} or phrase["which"]
    if phrase.capitalised(group):
        return bool(led or phrase["part"] or phrase["date"])
    closed = phrase.following in CLOSERS or phrase.following[:1].isdigit()
    return bool(
        phrase["part"] or (closed and (led or phrase["date"]) and phrase["which"] != "this")
    )


def names_a_period(phrase: Phrase, group: str) -> bool:
    name = phrase[group]
    if phrase["year"] or phrase["which_year"]:
        return not counts_something(phrase)
    if is_ordinal(phrase) or phrase.following == "'" or phrase.following.isdigit():
        return False
    in_doubt = name in _ALSO_WORDS and not phrase.capitalised(group)
    if in_doubt and (phrase.following not in CLOSERS or phrase["which"] == "this"):
        return False
    leads = SURE_LEADS if name in _ALSO_PEOPLE else LEADS - {"of", "on"}
    led = phrase.previous in leads or follows_an_edge(phrase)
    return bool(led or phrase["which"] or phrase["stage"])


def follows_an_edge(phrase: Phrase) -> bool:
    edges = ("end", "start", "beginning", "middle", "as", "class")
    return phrase.previous == "of" and any(word in edges for word in phrase.before[1:2])


def counts_something(phrase: Phrase) -> bool:
    """Whether the closing number is an amount: "in 2000 words", "in March 20 people came"."""
    noun = phrase.following
    plural = len(noun) > 3 and noun.isalpha() and noun.endswith("s") and noun not in _NOT_PLURALS
    return phrase.match[0][-1].isdigit() and (plural or noun in _MEASURES)


def is_one_weekday(phrase: Phrase) -> bool:
    """Whether a bare weekday is one day, and not a habit, a feast or a part of a name."""
    if phrase.recurs or phrase.previous in (DETERMINERS - {"her"}) | _NAMED_DAYS:
        return False
    if phrase.previous in ("it's", "its") or phrase.before[:2] == ["is", "today"]:
        return phrase.today.weekday() != WEEKDAYS[phrase["weekday"]]
    if phrase.following in ("school", "roast", "live", "times", "before", "after", "of", "-"):
        return False
    if phrase.near(_RANGE_WORDS, within=1) and phrase.near(frozenset(WEEKDAYS), within=2):
        return False  # "Monday to Friday"
    abbreviated = not phrase["weekday"].endswith("day")
    return not abbreviated or phrase.previous in LEADS or phrase.following in CLOSERS


def is_today(phrase: Phrase) -> bool:
    return phrase.near(word_set("today tonight"), within=3) or bool(phrase["part"])
