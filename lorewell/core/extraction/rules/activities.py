"""Plans, habits, projects and experiences: facts whose predicate is simply their verb."""

from collections.abc import Iterator
from dataclasses import dataclass

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.phrases import Item
from lorewell.core.extraction.parsing.predication import Predication
from lorewell.core.extraction.parsing.tokens import Phrase, has_tag, has_word, mentions, spell
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.people import Person
from lorewell.schemas.memory.statement import Category

_CONCRETE = ("animal", "artifact", "food", "plant", "name", "pastime", "belonging")
# Less sure than a frame, whose patterns know what kind of object to expect.
_CONFIDENCE = 0.7


@dataclass(frozen=True, slots=True)
class _Activity:
    said: Predication
    links: Phrase
    """The particles and prepositions between the verb and its objects."""
    objects: list[Item]

    @property
    def target(self) -> Phrase:
        return self.objects[0].words if self.objects else ()

    def verb_is(self, *names: str) -> bool:
        """A verb with its particle is another verb: "give up" is no kind of giving."""
        whole = f"{self.said.verb.lemma} {self.links[0].word}" if self.links else ""
        return not (lexicon.classes(whole) or self.said.verb.classes).isdisjoint(names)

    def target_is(self, *names: str) -> bool:
        return bool(self.target) and phrases.is_a(self.target, *names)


def activities(said: Predication, who: Person) -> Iterator[Finding]:
    if not (doing := _activity(said)) or not _stands_alone(doing):
        return
    aim = f"{said.verb.lemma} {spell([*doing.links, *doing.target])}".strip()
    if has_word(said.helpers, "rather") and not doing.verb_is("talk"):
        yield Finding(who, "likes", aim, "preference", said.negated, confidence=_CONFIDENCE)
    elif _is_plan(doing):
        yield Finding(who, "plans_to", aim, "plan", happens=True, confidence=_CONFIDENCE)
    elif category := _category(doing):
        yield from _by_verb(doing, who, category)


def _activity(said: Predication) -> _Activity | None:
    """None where the verb takes something other than things: "I found that it works"."""
    rest = said.core[1:]
    at = next((n for n, t in enumerate(rest) if t.tag not in {"IN", "TO", "RP", "RB"}), len(rest))
    is_deed = has_tag(rest[at:][:1], "VBG")  # "Working on improving my Welsh"
    links, objects = rest[:at], list(phrases.items(rest[at:], whole=is_deed))
    if not lexicon.is_known(said.verb.lemma) or has_word(links, "that"):
        return None
    if rest[at:] and not objects and not links:
        return None
    doing = _Activity(said, links, objects)
    is_purpose = bool(links) and links[-1].tag == "TO" and has_tag(rest[at:][:1], "VB")
    is_when = (
        spell(links[-1:]) in {"after", "before", "since", "until"} and said.verb.lemma != "look"
    )
    if links and (is_purpose or is_when or doing.target_is("time_of_day")):
        return _Activity(said, links[:-1], [])
    return doing


def _stands_alone(doing: _Activity) -> bool:
    """Whether it names what was done, and that is more than the task at hand."""
    said, target = doing.said, doing.target
    opening = f"{said.verb.lemma} {spell(said.clause.rest[:1])}"
    if said.clause.has_stray_verb or "plight" in lexicon.classes(opening):
        return False
    is_aside = said.clause.follows_noun or mentions(said.clause.lead, "reason")
    if not target:
        return not is_aside and not doing.verb_is("needs_object")
    if (said.clause.follows_noun or said.verb.lemma == "do") and doing.links:
        return False
    after = said.core[said.core.index(target[-1]) + 1 :][:1]
    if not phrases.is_definite_enough(target) or any(map(phrases.points_elsewhere, after)):
        return False
    word = phrases.head(target)
    is_plain = all(t.is_a("function", "evaluative") for t in target if t is not word)
    is_empty = is_plain and word.is_a("unspecific") and not after and not said.says("schedule")
    is_thing = word.tag != "JJ" or word.is_a("name", "befallen")
    return is_thing and not is_empty and not word.is_a("workpiece")


def _is_plan(doing: _Activity) -> bool:
    said, when = doing.said, doing.said.date
    if said.tense in {"past", "abandoned"} or said.negated or said.ceased or said.says("passing"):
        return False
    if said.is_obliged and not when:
        return False
    if said.perfect and said.tense == "present":
        return False
    is_dated = (
        when is not None
        and when.last > said.today
        and (when.first >= said.today or (doing.verb_is("outing") and said.progressive))
    )
    if doing.verb_is("talk", "chore"):
        is_real = doing.target_is("pet", "marital", "treatment", "kin") or (
            doing.target_is("occasion", "achievement") and (is_dated or said.tense == "future")
        )
        is_away = bool(doing.links) and doing.target_is("name")
        is_open = said.tense == "future" or said.progressive
        needs_date = said.clause.first_verb.word == "will" or not is_open or is_away
        return (is_real or is_away) and doing.verb_is("outing") and (is_dated or not needs_date)
    if not doing.target and not doing.verb_is("milestone", "upheaval"):
        return False
    if said.tense == "present":
        is_moving = said.progressive and doing.verb_is("upheaval") and not said.perfect
        return (is_dated or is_moving) and not said.lasts_until
    if is_dated or mentions(said.helpers, "resolve_to"):
        return True
    is_big = doing.verb_is("ambition", "upheaval") or doing.target_is("achievement")
    return is_big and said.clause.first_verb.word != "will"


def _category(doing: _Activity) -> Category | None:
    said = doing.said
    if said.tense in {"future", "abandoned"}:
        return None
    if said.ceased or said.begun:
        return "habit" if doing.verb_is("pursuit", "project", "routine") else None
    if said.tense == "past":
        return "experience" if _is_notable(doing) else None
    if said.progressive:
        return "plan" if _is_project(doing) else None
    return "habit" if _is_habit(doing) else None


def _is_notable(doing: _Activity) -> bool:
    said = doing.said
    if said.progressive or has_tag(said.helpers, "TO"):
        return False
    if said.negated:
        never = has_word(said.clause.verbs, "never")
        return never and bool(doing.target) and (said.perfect or doing.verb_is("milestone"))
    if doing.verb_is("turning_point") or (
        doing.target_is("befallen") and said.verb.lemma != "feel"
    ):
        return True
    is_dated = said.date is not None and said.date.first < said.today
    if doing.verb_is("milestone"):
        return (is_dated and bool(doing.target)) or doing.target_is("name", "achievement")
    if doing.verb_is("talk", "chore"):
        is_outing = doing.verb_is("outing") and doing.target_is("name", "occasion", "doing")
        return is_outing and (is_dated or (said.perfect and doing.target_is("place")))
    return is_dated and doing.target_is("name", "occasion", "achievement", "building", "pastime")


def _is_project(doing: _Activity) -> bool:
    said = doing.said
    is_brief = said.says("passing") or any(token.lemma == "try" for token in said.helpers)
    if said.negated or (is_brief and not doing.verb_is("ambition")):
        return False
    if said.perfect and doing.verb_is("pursuit", "routine", "project"):
        return bool(doing.target) or doing.verb_is("pursuit")
    is_undertaking = doing.verb_is("outing") and doing.target_is("tuition", "kin")
    return bool(doing.target) and (doing.verb_is("project") or is_undertaking)


def _is_habit(doing: _Activity) -> bool:
    said = doing.said
    helpers = {token.lemma for token in said.helpers if token.is_verb}
    is_unable = helpers == {"can"} and said.negated and doing.verb_is("pursuit", "stative")
    if helpers - {"do", "tend", "try"} and not is_unable:
        return False
    if said.says("passing") or (said.date and said.date.first >= said.today):
        return False
    if said.verb.lemma == "be" or has_word(said.clause.tokens, "then"):
        return False
    if doing.verb_is("needs_object") and doing.links:  # A noun: "support for the homeless".
        return False
    if doing.verb_is("pursuit"):
        return bool(doing.target) or not doing.links or doing.links[0].tag != "IN"
    if said.says("schedule"):
        return not doing.verb_is("report") or doing.target_is("relative", "clinician")
    if doing.verb_is("talk") and not doing.verb_is("routine"):
        return False
    if said.clause.shares_subject and not said.helpers:  # Too often a noun, or a command.
        return False
    is_general = doing.target_is(*_CONCRETE) and doing.target[0].word not in {"the", "my"}
    return is_general or (bool(doing.target) and said.says("frequency"))


def _is_thing(member: Phrase) -> bool:
    """Not so the last member in "I book rooms on Mondays and Fridays" or "I won and celebrated"."""
    word = phrases.head(member)
    is_other = word.is_a("recurring") or word.tag in {"VB", "VBP", "VBD", "VBN"}
    return not is_other and phrases.is_definite_enough(member)


def _by_verb(doing: _Activity, who: Person, category: Category) -> Iterator[Finding]:
    said = doing.said
    verb = [said.verb.lemma, *(token.word for token in doing.links)]
    named = [item for item in doing.objects if item is doing.objects[0] or _is_thing(item.words)]
    is_light = not named or verb in (["do"], ["go"], ["get"], ["be"])
    light = "did" if category == "experience" else "does"
    for item in named or [Item(())]:
        yield Finding(
            who,
            light if is_light else "_".join(verb),
            phrases.as_object(item.words) or " ".join(verb),
            category,
            negated=said.negated != item.denied,
            ended=said.ceased,
            happens=category == "experience",
            changes=said.ceased or said.begun,
            confidence=_CONFIDENCE,
            words=item.words,
            leaves_out=phrases.around(item, doing.objects, said.clause.rest),
        )
