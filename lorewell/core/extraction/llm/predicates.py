"""The predicates that both extractors share."""

from dataclasses import dataclass

import regex

from lorewell.core.language.text import fold
from lorewell.schemas.memory.statement import Category


@dataclass(frozen=True, slots=True)
class Predicate:
    category: Category | None = None
    """None where it depends on the object: `has` covers both a sister and a van."""
    exclusive: bool = False


_CANONICAL = {
    "name": Predicate("identity", exclusive=True),
    "age": Predicate("identity", exclusive=True),
    "birthday": Predicate("identity", exclusive=True),
    "lives_in": Predicate("identity", exclusive=True),
    "comes_from": Predicate("identity", exclusive=True),
    "works_at": Predicate("identity", exclusive=True),
    "works_as": Predicate("identity", exclusive=True),
    "studies_at": Predicate("identity", exclusive=True),
    "marital_status": Predicate("relation", exclusive=True),
    "partner": Predicate("relation", exclusive=True),
    "diet": Predicate("preference", exclusive=True),
    "staying_at": Predicate("plan", exclusive=True),
    "likes": Predicate("preference"),
    "allergic_to": Predicate("health"),
    "has_condition": Predicate("health"),
    "takes": Predicate("health"),
    "has": Predicate(),
    "speaks": Predicate("identity"),
    "plays": Predicate("habit"),
    "uses": Predicate("habit"),
    "is": Predicate(),
    "plans_to": Predicate("plan"),
    "instruction": Predicate("instruction"),
}
_SPELLINGS = {
    "likes": "like love loves enjoy enjoys prefer prefers",
    "lives_in": "live_in lives lives_at moved_to resides_in",
    "works_at": "work_at works_for",
    "works_as": "work_as occupation profession",
    "comes_from": "is_from come_from",
    "allergic_to": "is_allergic_to allergy",
    "has": "have own owns",
    "is": "am are",
    "name": "is_named is_called",
    "plans_to": "plan_to plans",
    "takes": "take",
    "speaks": "speak",
    "plays": "play",
    "uses": "use",
}
_ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases.split()}
_DISLIKES = {"dislike", "dislikes", "hate", "hates"}
_DENIAL = regex.compile(r"^(?:(?:does|do|is)_?(?:not|n_?t)|not|never)_")


def canonical(given: str) -> tuple[str, bool]:
    """A model's predicate in its shared, positive form, and whether it held a negation."""
    name = "_".join(regex.findall(r"[\p{L}\p{N}\p{M}]+", fold(given)))
    name, denials = _DENIAL.subn("", name.replace("favorite", "favourite"))
    if name in _DISLIKES:
        return "likes", not denials
    if name.startswith("favourite_"):
        name = name.replace("color", "colour")
    return _ALIASES.get(name, name), bool(denials)


def describe(name: str) -> Predicate:
    if name.startswith("favourite_"):
        return Predicate("preference", exclusive=True)
    return _CANONICAL.get(name, Predicate())
