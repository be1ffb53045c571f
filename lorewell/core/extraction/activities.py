"""Plans, habits, projects and experiences: facts whose predicate is simply their verb."""

from collections.abc import Iterator
from datetime import date

from lorewell.core.extraction import phrases
from lorewell.core.extraction.finding import Finding
from lorewell.core.extraction.people import Person
from lorewell.core.extraction.predication import Predication
from lorewell.core.extraction.tokens import Phrase, mentions, spell
from lorewell.schemas.statement import Category

_CONCRETE = ("animal", "artifact", "food", "plant", "name", "pastime", "building", "belonging")
# Less sure than a frame, whose patterns know what kind of object to expect.
_CONFIDENCE = 0.7


def activities(said: Predication, who: Person, today: date) -> Iterator[Finding]:
    links, objects = _complement(said.core[1:])
    if objects and not phrases.is_definite_enough(objects[0].words):
        return
    target = objects[0].words if objects else ()
    if _is_plan(said, target, today):
        yield _plan(said, who, links + target)
    elif category := _category(said, links, target, today):
        yield from _by_verb(said, who, category, links, objects)


def _complement(rest: Phrase) -> tuple[Phrase, list[phrases.Item]]:
    """The particles and prepositions after a verb, and the objects after those."""
    at = next((n for n, t in enumerate(rest) if t.tag not in {"IN", "TO", "RP", "RB"}), len(rest))
    objects = list(phrases.items(rest[at:]))
    if objects and (objects[0].words[0].word == "every" or _is_when(objects[0].words)):
        return (), []
    return rest[:at], objects


def _is_when(words: Phrase) -> bool:
    return phrases.is_a(words, "frequency", "time_of_day", "span") and len(words) < 4


def _is_a(said: Predication, links: Phrase, name: str) -> bool:
    """Whether the verb is in a list, alone or with its particle."""
    return said.verb.is_a(name) or bool(links and phrases.is_a((said.verb, links[0]), name))


def _is_plan(said: Predication, target: Phrase, today: date) -> bool:
    ahead = said.date is not None and said.date.last > today and said.date.first >= today
    if said.tense == "past" or said.negated or said.ceased:
        return False
    if said.tense == "present":
        moving = said.progressive and said.verb.is_a("upheaval") and not said.perfect
        return (ahead or moving) and not _runs_until(said) and (said.progressive or bool(target))
    if said.verb.is_a("talk") and not (
        ahead and target and said.verb.lemma in {"get", "be", "have", "see"}
    ):
        return (
            said.verb.lemma == "get"
            and bool(target)
            and phrases.is_a(target, "pet", "marital", "belonging")
        )
    if said.says("passing") or (not target and not said.verb.is_a("milestone")):
        return False
    resolved = mentions(said.helpers, "resolve_to")
    is_promise = said.clause.first_verb.word == "will"
    return ahead or resolved or (said.verb.is_a("milestone", "upheaval") and not is_promise)


def _runs_until(said: Predication) -> bool:
    return any(token.word in {"until", "through"} for token in said.clause.rest)


def _plan(said: Predication, who: Person, what: Phrase) -> Finding:
    aim = f"{said.verb.lemma} {spell(what)}".strip()
    return Finding(who, "plans_to", aim, "plan", happens=True, confidence=_CONFIDENCE)


def _category(said: Predication, links: Phrase, target: Phrase, today: date) -> Category | None:
    if said.tense == "future" or said.says("passing") and not _is_a(said, links, "milestone"):
        return None
    if said.ceased or said.begun:
        return "habit" if _is_a(said, links, "pursuit") or _is_a(said, links, "project") else None
    if said.tense == "past":
        return "experience" if _is_notable(said, links, target, today) else None
    if said.progressive:
        lasts = _is_a(said, links, "project") or (said.perfect and _is_a(said, links, "pursuit"))
        return "plan" if lasts and (target or said.perfect) and not said.negated else None
    return "habit" if _is_habit(said, links, target) else None


def _is_notable(said: Predication, links: Phrase, target: Phrase, today: date) -> bool:
    if said.progressive or (said.negated and not said.perfect):
        return False
    if said.negated:
        return bool(target) and any(token.word == "never" for token in said.clause.verbs)
    if _is_a(said, links, "turning_point"):
        return True
    if not target:
        return False
    if _is_a(said, links, "milestone"):
        return said.date is not None or phrases.is_a(target, "name", "occasion", "achievement")
    is_outing = phrases.is_a(target, "name", "occasion") and said.verb.is_a("outing")
    if said.date is None or said.date.first == today:
        return False
    return is_outing or not said.verb.is_a("talk", "chore")


def _is_habit(said: Predication, links: Phrase, target: Phrase) -> bool:
    if said.verb.is_a("talk") or said.date and said.date.relative and not said.says("frequency"):
        return False
    if (
        said.helpers
        and said.clause.first_verb.lemma != "do"
        and any(t.is_verb for t in said.helpers)
    ):
        able = (
            said.clause.first_verb.word == "can"
            and said.negated
            and said.verb.is_a("stative", "pursuit")
        )
        if not able and not any(token.lemma == "tend" for token in said.helpers):
            return False
    if _is_a(said, links, "pursuit"):
        return True
    if not target:
        return False
    is_general = target[0].word != "the" and phrases.is_a(target, *_CONCRETE, "doing")
    return said.says("frequency") or is_general


def _by_verb(
    said: Predication, who: Person, category: Category, links: Phrase, objects: list[phrases.Item]
) -> Iterator[Finding]:
    predicate = "_".join([said.verb.lemma, *(token.word for token in links)])
    named = [item for item in objects if phrases.is_definite_enough(item.words)]
    if not named or (said.verb.lemma in {"do", "go"} and not links):
        predicate = "does"
    for item in named or [phrases.Item(())]:
        yield Finding(
            who,
            predicate,
            phrases.as_object(item.words) or said.verb.lemma,
            category,
            negated=said.negated != item.denied,
            ended=said.ceased,
            happens=category == "experience",
            changes=said.ceased or said.begun,
            confidence=_CONFIDENCE,
            leaves_out=phrases.around(item, objects, said.clause.rest),
        )
