"""The predicates that both extractors share, and the English words that support each."""

from dataclasses import dataclass

import regex

from lorewell.core.language.text import fold, terms
from lorewell.schemas.english_words import number_words
from lorewell.schemas.memory.statement import Category


@dataclass(frozen=True, slots=True)
class Predicate:
    category: Category | None = None
    """None where it depends on the object: `has` covers both a sister and a van."""
    exclusive: bool = False
    cues: frozenset[str] = frozenset()
    """Stems of which the sentence must hold one. Empty if too many wordings say it."""
    phrase: str | None = None
    """A pattern that expresses the predicate without any of the cues."""
    shape: str = ""
    """A pattern that the object must hold."""
    is_shared: bool = True
    """False for a predicate that the model made up."""

    def is_borne_out_by(self, sentence: str, thing: str) -> bool:
        if not regex.search(self.shape, thing):
            return False
        if self.phrase and regex.search(self.phrase, fold(sentence)):
            return True
        return not self.cues or not self.cues.isdisjoint(terms(sentence))


def _cues(wordings: str) -> frozenset[str]:
    return frozenset(terms(wordings))


_BEING = r"\b(?:i'?m|am|is|are|we're|s?he's|be|as) "
_JOB = "work job employ employer employee hire join career profession position role"
_PARTNER = "partner wife husband spouse girlfriend boyfriend fiance fiancee fiancé fiancée gf bf"
_FAVOURITE = Predicate("preference", True, _cues("favourite favorite fave fav best top beats"))
# An exclusive predicate ends the earlier value, so each of them has a check.
_CANONICAL = {
    "name": Predicate(
        "identity",
        True,
        _cues("name call nickname"),
        phrase=r"\b(?:i'?m|i am|this is|it's|go by) \w+(?: \w+)?(?:\W*$|[,.!]| and\b)|\w here\b",
    ),
    "age": Predicate(
        "identity",
        True,
        _cues("age old turn birthday yo"),
        phrase=r"\b(?:i'?m|am|s?he's|is|as an?) (?:\w+ )?\d",
        shape=rf"(?i)\d|teen|ty\b|ties\b|\b(?:{'|'.join(number_words(1, 10))})\b",
    ),
    "birthday": Predicate("identity", True, _cues("birthday bday born birth dob turn")),
    "lives_in": Predicate(
        "identity",
        True,
        _cues("live move based relocate settle reside resident home house flat apartment address"),
        phrase=rf"{_BEING}(?:an? .*|now |back )?in\b|\bhere in\b",
    ),
    "comes_from": Predicate(
        "identity",
        True,
        _cues("born grew raised native originally hometown roots nationality hail"),
        phrase=rf"(?:{_BEING}|\bcomes? )(?:\w+ )?from\b|{_BEING}\w+(?:an|ish|ese|ch|i)\b",
    ),
    "works_at": Predicate(
        "identity",
        True,
        _cues(f"{_JOB} start quit left fired laid company office intern teach"),
        phrase=rf"{_BEING}(?:(?:an?|the) .*|now |still )?(?:at|for|with)\b",
    ),
    "works_as": Predicate(
        "identity",
        True,
        _cues(f"{_JOB} trade living promote qualified retired freelance teach"),
        phrase=rf"(?:{_BEING}|\b(?:was|been|being|became) )(?:\w+ )?(?:an?|the)\b|\w here\b",
    ),
    "studies_at": Predicate(
        "identity",
        True,
        _cues("study student enrol enroll attend university college school degree phd graduate"),
    ),
    "marital_status": Predicate(
        "relation", True, shape=r"(?i)marri|single|divorc|widow|engaged|separated|partner|relation"
    ),
    "partner": Predicate(
        "relation", True, _cues(f"{_PARTNER} marry dating engaged seeing divorce broke split")
    ),
    "diet": Predicate(
        "preference",
        True,
        _cues("diet eat vegan veggie keto paleo halal kosher carnivore omnivore carb fasting"),
        phrase=r"tarian|plant.based|(?:gluten|dairy|lactose|meat|sugar).free",
    ),
    "staying_at": Predicate("plan", True, _cues("stay hotel hostel airbnb crash check booked")),
    "likes": Predicate(
        "preference",
        phrase=rf"{_BEING}(?:\w+ )?into\b|\bfor me\b|\bto die for\b|\bwithout\b",
        cues=_cues(
            "like love enjoy adore prefer preference fan fond keen favourite favorite passion"
            " passionate obsessed interested hobby fun best great amazing enough crazy thing"
            " appreciate dislike hate detest loathe despise stand bear avoid aversion averse care"
            " gross disgusting awful boring sick tired"
        ),
    ),
    "allergic_to": Predicate(
        "health", cues=_cues("allergic allergy intolerant intolerance reaction hives rash swell")
    ),
    "has_condition": Predicate("health"),
    "takes": Predicate("health"),
    "has": Predicate(),
    "speaks": Predicate(
        "identity", cues=_cues("speak spoke fluent native language tongue bilingual know")
    ),
    "plays": Predicate("habit", cues=_cues("play player practise practice game team band")),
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
        return _FAVOURITE
    return _CANONICAL.get(name) or Predicate(is_shared=False)
