"""What each of the labeller's relations becomes in a fact: predicate, category and wording."""

from typing import NamedTuple

import regex

from lorewell.core.language.lexicon import lemma
from lorewell.core.language.text import words
from lorewell.schemas.memory.statement import Category


class Relation(NamedTuple):
    category: Category
    says: str = ""
    """Words the fact where the clause itself will not do, as in a list or a bare answer."""
    exclusive: bool = False
    predicate: str = ""
    """If it is not the relation's own name."""


RELATIONS = {
    "name": Relation("identity", "be called {}", exclusive=True),
    "age": Relation("identity", exclusive=True),
    "birthday": Relation("identity", "have a birthday on {}", exclusive=True),
    "lives_in": Relation("identity", "live in {}", exclusive=True),
    "comes_from": Relation("identity", "come from {}", exclusive=True),
    "staying_at": Relation("other", "be staying at {}", exclusive=True),
    "works_at": Relation("identity", "work at {}", exclusive=True),
    "works_as": Relation("identity", "work as {}", exclusive=True),
    "works_in": Relation("identity", "work in {}"),
    "studies_at": Relation("identity", "study at {}", exclusive=True),
    "studies": Relation("identity", "study {}"),
    "speaks": Relation("identity", "speak {}"),
    "marital_status": Relation("relation", "be {}", exclusive=True),
    "partner": Relation("relation", "be in a relationship with {}", exclusive=True),
    "is": Relation("identity", "be {}"),
    "diet": Relation("preference", "be {}", exclusive=True),
    "allergic_to": Relation("health", "be allergic to {}"),
    "has_condition": Relation("health"),
    "takes": Relation("health", "take {}"),
    "dose": Relation("health", exclusive=True),
    "likes": Relation("preference", "like {}"),
    "favourite": Relation("preference", exclusive=True),
    "has": Relation("possession", "have {}"),
    "kin": Relation("relation", predicate="has"),
    "uses": Relation("habit", "use {}"),
    "does": Relation("habit"),
    "did": Relation("experience"),
    "plan": Relation("plan", predicate="plans_to"),
    "wants": Relation("plan"),
    "value": Relation("other", exclusive=True),
    "item": Relation("other"),
    "about": Relation("other"),
    "died": Relation("relation"),
    "instruction": Relation("instruction"),
    "forget": Relation("other"),
    "private": Relation("other"),
}
CATEGORIES: dict[str, Category] = {"weight": "health", "blood_type": "health", "height": "identity"}
"""Of attributes that matter more than most."""
NEEDS_ATTRIBUTE = frozenset({"dose", "favourite", "value", "item"})

_VERBS = {"play": "plays", "use": "uses", "speak": "speaks", "have": "has"}
_ATTRIBUTES = {"weigh": "weight", "weighs": "weight", "email_address": "email"}
_SPELLINGS = {"color": "colour", "e": "", "mail": "email", "fave": "", "fav": "", "favorite": ""}
_IDLE = frozenset({"a", "an", "the", "my", "our", "your", "new", "old", "current", "favourite"})
_TIMES_OF_DAY = {"morning": "morning", "breakfast": "morning", "noon": "noon", "lunch": "noon"} | (
    dict.fromkeys(["evening", "night", "bed", "bedtime", "dinner"], "evening")
)


_LIMITED = regex.compile(
    r"(?i)\b(?:also|as well|second|sometimes|(?:for|at|my|'s) work|on \w+days|at weekends"
    r"|for (?:an?|one|two|a few) (?:day|week|month)s?|when (?:they|I|it) \w+\b(?<!got|was|ere|had)"
    r"|with food|(?:their|my) old|going to|ha(?:s|ve) ?n.t (?:sold|stopped|quit))\b"
)


def is_limited(change: str) -> bool:
    """Whether a change comes with a limit, which leaves room for the old fact."""
    return _LIMITED.search(change) is not None


def time_of_day(clause: str) -> str:
    times = (_TIMES_OF_DAY.get(lemma(word, "n")) for word in words(clause))
    return next(filter(None, times), "")


def predicate_of(relation: str, attribute: str, clause: str) -> str:
    named = [_SPELLINGS.get(word, word) for word in words(attribute) if word not in _IDLE]
    name = "_".join(filter(None, named))
    if relation in ("does", "did") and name:
        verb = "_".join([lemma(named[0], "v"), *named[1:]])
        return _VERBS.get(verb, verb)
    if relation == "dose":
        # The morning's dose and the evening's are two facts.
        return f"{time_of_day(clause)}_dose_of_{name}".lstrip("_")
    if relation == "favourite":
        return f"favourite_{name}"
    if relation in ("value", "item"):
        return _ATTRIBUTES.get(name, name) or relation
    return RELATIONS[relation].predicate or relation
