"""Facts told of a thing of one's own: "my locker is number 41", "my exam is on Friday"."""

from collections.abc import Iterator
from dataclasses import replace

from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.predication import Predication
from lorewell.core.extraction.parsing.tokens import NAMING, Phrase, Token, has_tag, mentions, spell
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.implied import named_relative
from lorewell.core.extraction.rules.people import (
    OWN,
    Cast,
    Person,
    is_personal_name,
    proper,
    role_and_name,
)
from lorewell.core.extraction.rules.wording import from_template, sentence, third_person
from lorewell.schemas.memory.statement import Category

_SAME_AS = {
    "job": "works_as",
    "occupation": "works_as",
    "profession": "works_as",
    "job_title": "works_as",
    "employer": "works_at",
    "hometown": "comes_from",
    "home_town": "comes_from",
    "first_name": "name",
    "full_name": "name",
    "date_of_birth": "birthday",
    "birth_date": "birthday",
}
_LINKING = frozenset(
    {"be", "start", "begin", "end", "leave", "expire", "move", "get", "fall", "finish"}
)


def attributes(said: Predication, cast: Cast) -> Iterator[Finding]:
    owned, value = said.clause.subject, said.core[1:]
    is_copula = said.verb.lemma == "be"
    if is_copula and value and value[0].word in OWN and not (owned and owned[0].word in OWN):
        owned, value = phrases.noun_phrase(value), owned  # "Sushi is my favourite food"
    if said.verb.lemma == "have" and (who := cast.resolve(owned)):
        yield from _engagement(said, who)
    elif is_copula and spell(value[:1]) == "born" and (who := cast.resolve(owned)):
        yield from _birth(said, who)
    owned = _compounded(owned)
    if len(owned) < 2 or owned[0].word not in OWN or said.verb.lemma not in _LINKING:
        return
    if is_copula and said.tense == "present" and role_and_name(owned)[0]:
        yield from _relative(said, owned, value, cast)
        return
    owner, thing = _owner(owned, cast)
    if not thing or mentions(thing, "credential") or thing[-1].is_a("home"):
        return
    text = sentence(f"{owner.name}'s", third_person(_as_said(said, thing, value)))
    is_due = phrases.is_a(thing, "occasion", "term") or spell(value[:1]) == "due"
    if is_due and has_tag(said.own_words, "TIME"):
        yield from _occasion(said, owner, thing, text)
    elif is_copula and value and _is_so(said):
        yield from _value(said, owner, thing, value, text)


def _is_so(said: Predication) -> bool:
    """It "is" or "has always been", and not merely "can be"."""
    return (said.tense == "present" or said.perfect) and said.clause.first_verb.tag != "MD"


def _compounded(owned: Phrase) -> Phrase:
    """ "The deadline for my thesis" as "my thesis deadline"."""
    words = [token.word for token in owned[:4]]
    if len(owned) > 4 and words[0] == "the" and words[2] in {"for", "of"} and words[3] in OWN:
        return (*owned[3:], owned[1])
    return owned


def _engagement(said: Predication, who: Person) -> Iterator[Finding]:
    """ "I have an exam on Friday" is "my exam is on Friday"."""
    thing = phrases.noun_phrase(said.core[1:])
    if thing and said.date and said.tense == "present" and phrases.is_a(thing, "occasion"):
        yield from _occasion(said, who, phrases.bare(thing), "")


def _birth(said: Predication, who: Person) -> Iterator[Finding]:
    for time in (token for token in said.own_words if token.tag == "TIME"):
        key = "birth_year" if time.text.isdigit() else "birthday"
        text = sentence(who.name, "was born", "in" if time.text.isdigit() else "on", time.text)
        yield Finding(who, key, time.text, "identity", exclusive=True, text=text)


def _owner(owned: Phrase, cast: Cast) -> tuple[Person, Phrase]:
    """ "My sister's birthday" is the sister's."""
    for at, token in enumerate(owned):
        if token.tag == "POS" and (relative := cast.relative(owned[:at])):
            return relative, owned[at + 1 :]
    return cast.speaker, owned[1:]


def _as_said(said: Predication, thing: Phrase, value: Phrase) -> Phrase:
    verbs = tuple(replace(t, text="is") if t.word == "'s" else t for t in said.clause.verbs)
    if value and value[0] in said.clause.subject:
        agreeing = "are" if phrases.head(thing).tag == "NNS" else "is"
        verbs = tuple(replace(t, text=agreeing) if t.word in {"is", "are"} else t for t in verbs)
        times = (t for t in said.clause.tokens if t.tag == "TIME")
        denial = (t for t in said.clause.rest if t.is_a("negation"))
        return (
            *thing,
            *verbs,
            *denial,
            *(times if value[0].tag in {"PRP", "DT"} and len(value) == 1 else value),
        )
    return (*thing, *verbs, *(t for t in said.clause.rest if t.word != "now"))


def _key(thing: Phrase) -> str:
    words = ("favourite" if t.is_a("favourite") else t.word for t in thing if t.text[0].isalnum())
    kept = [
        word for word in words if word not in {"the", "my", "our", "new", "current", "all-time"}
    ]
    key = "_".join(kept).replace("-", "_").replace(" ", "_").replace("color", "colour")
    return _SAME_AS.get(key, key)


def _relative(said: Predication, owned: Phrase, value: Phrase, cast: Cast) -> Iterator[Finding]:
    """ "Marta is my sister", "my dog is called Rex"."""
    role, known = role_and_name(owned)
    name = phrases.noun_phrase(value[1:] if value and value[0].word in NAMING else value)
    if name and not known and not said.negated and all(map(is_personal_name, name)):
        yield named_relative(cast, role, name)
    elif name and role[-1].is_a("pet") and name[0].tag == "DT" and phrases.is_a(name, "animal"):
        text = sentence(f"{cast.speaker.name}'s", spell(role), "is", spell(name))
        yield Finding(cast.speaker, "has", phrases.as_object(name), "possession", text=text)


def _occasion(said: Predication, owner: Person, thing: Phrase, text: str) -> Iterator[Finding]:
    time = next(token for token in said.clause.tokens if token.tag == "TIME")
    if said.negated or time.is_a("duration"):
        return
    if _key(thing) in {"birthday", "anniversary", "wedding_anniversary"}:
        day = (
            f"{time.date.last:%B} {time.date.last.day}"
            if time.date and time.date.first == time.date.last
            else time.text
        )
        text = sentence(f"{owner.name}'s", spell(thing), "is", "in" if day.isalpha() else "on", day)
        if not time.date or time.date.first == time.date.last or day.isalpha():
            yield Finding(owner, _key(thing), day, "identity", exclusive=True, text=text)
        return
    moved = said.says("change", "rescheduled")
    yield Finding(
        owner,
        f"{_key(thing)}_on",
        time.date.label if time.date else time.text,
        "experience" if said.tense == "past" and not moved else "plan",
        # One may have two exams, but a deadline, or an exam that was moved, has one date.
        exclusive=moved or phrases.is_a(thing, "attribute") or spell(said.core[1:2]) == "due",
        happens=True,
        changes=moved,
        text=text,
    )


def _value(
    said: Predication, owner: Person, thing: Phrase, value: Phrase, text: str
) -> Iterator[Finding]:
    if value[0].word == "number" and len(value) > 1:
        thing, value = (*thing, value[0]), value[1:]
    elif spell(value).isdigit() and phrases.is_a(thing, "numbered"):
        thing = (*thing, Token("number", 0, 0, "NN", "number", frozenset(["attribute"])))
    liked = phrases.is_a(thing, "hobby") or (len(thing) == 1 and thing[0].is_a("favourite"))
    listed = [i for i in phrases.items(value, whole=True) if phrases.is_definite_enough(i.words)]
    if liked or (mentions(thing, "favourite") and not phrases.is_a(thing, "vague")):
        for item in listed:
            alone = not liked and len(listed) == 1 and phrases.head(thing).tag != "NNS"
            others = phrases.around(item, listed, value)
            told = tuple(t for t in _as_said(said, thing, value) if t not in others)
            finding = Finding(
                owner,
                _key(thing) if alone else "likes",
                phrases.as_object(item.words),
                "preference",
                negated=said.negated,
                exclusive=alone,
            )
            own_words = sentence(f"{owner.name}'s", third_person(told))
            plain = from_template("like {}", item.words, finding)
            yield replace(finding, text=plain if liked else own_words)
    elif category := _category(thing, value):
        whole = phrases.whole_phrase(value) if value[0].tag != "TO" else value
        if whole and not any(map(phrases.points_elsewhere, value)):
            stated = proper(whole) if _key(thing).endswith("name") else phrases.as_object(whole)
            text = text.replace(spell(whole), stated) if _key(thing).endswith("name") else text
            single = phrases.head(thing).tag != "NNS" and not phrases.is_a(thing, "aim")
            key, words = _key(thing), phrases.noun_phrase(value)
            yield Finding(
                owner, key, stated, category, said.negated, single, text=text, words=words
            )


def _category(thing: Phrase, value: Phrase) -> Category | None:
    """None where the value is a passing remark: "my laptop is slow", "my job is killing me"."""
    words = phrases.noun_phrase(value)
    if phrases.is_a(thing, "aim") and value[0].tag == "TO":
        return "plan" if phrases.is_definite_enough(phrases.whole_phrase(value[2:])) else None
    if len(thing) == 1 and thing[0].is_a("workpiece") and value[0].tag == "IN":
        return None
    is_exact = mentions(words or value[:2], "number", "name", "product")
    if phrases.is_a(thing, "attribute"):
        is_noun = bool(words) and phrases.head(words).is_noun and words[0].tag != "VBG"
        is_label = phrases.is_a(thing, "label") and value[0].tag not in {"IN", "VBG", "VBN"}
        plain = is_noun and not phrases.is_a(words, "vague", "figurative", "complaint")
        return "identity" if is_exact or is_label or plain else None
    is_make = is_exact and bool(words) and (words[0].tag == "DT" or words[0].is_a("name", "number"))
    return (
        "possession" if is_make and phrases.is_a(thing, "artifact", "belonging", "group") else None
    )
