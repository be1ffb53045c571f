"""Facts that a sentence takes for granted: "my sister Ana", "as a nurse", "my nut allergy"."""

from collections.abc import Iterator
from itertools import takewhile

from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.clauses import Clause
from lorewell.core.extraction.parsing.tokens import NAMING, Phrase, Token, has_tag, mentions, spell
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.people import (
    OWN,
    Cast,
    Person,
    is_personal_name,
    proper,
    role_and_name,
)
from lorewell.core.extraction.rules.wording import sentence
from lorewell.schemas.memory.statement import Category


def named_relative(cast: Cast, role: Phrase, name: Phrase) -> Finding:
    speaker, kind = cast.speaker, role[-1]
    is_plain = all(token.is_a("steady") for token in role[:-1])
    is_partner = kind.is_a("partner") and is_plain
    return Finding(
        speaker,
        "partner" if is_partner else f"has_{kind.lemma.replace('-', '_')}",
        proper(name),
        "possession" if kind.is_a("pet") else "relation",
        exclusive=is_partner or (is_plain and kind.is_a("one_at_a_time")),
        text=sentence(f"{speaker.name}'s", spell(role), "is called", proper(name)),
    )


def named_relatives(tokens: Phrase, cast: Cast) -> Iterator[Finding]:
    for at, token in enumerate(tokens):
        if token.word in OWN and (role := role_and_name(_up_to_role(tokens[at:]))[0]):
            name = _name(tokens[at + 1 + len(role) :])
            who = cast.relative((token, *role, *name))
            if name and role[-1].tag != "NNS":
                yield named_relative(cast, role, name)
            if who and role[0].is_a("age"):
                text = sentence(who.name, "is", role[0].text)
                yield Finding(who, "age", role[0].lemma, "identity", exclusive=True, text=text)


def household(tokens: Phrase, speaker: Person) -> Iterator[Finding]:
    """That there is a wife, a son or a cat at all, which "a gift for my wife" lets slip."""
    for at, token in enumerate(tokens):
        # "Our children" are as often a town's or the world's.
        role = _up_to_role(tokens[at:])[1:] if token.word == "my" else ()
        is_real = not mentions(role[:-1], "relative", "former", "imagined")
        if role and role[-1].is_a("household") and is_real:
            kind = role[-1]
            text = sentence(speaker.name, "has", "" if kind.tag == "NNS" else "a", kind.word)
            category: Category = "possession" if kind.is_a("pet") else "relation"
            yield Finding(speaker, "has", kind.word, category, confidence=0.6, text=text)


def _up_to_role(tokens: Phrase) -> Phrase:
    words = phrases.noun_phrase(tokens)
    ends = [at + 1 for at, token in enumerate(words) if token.is_a("relative", "pet")]
    return words[: ends[-1]] if ends else ()


def _name(after: Phrase) -> Phrase:
    set_off = bool(after) and after[0].word in {",", "(", *NAMING}
    words = after[set_off : set_off + 3]
    name = words[: next((n for n, t in enumerate(words) if not is_personal_name(t)), len(words))]
    closed = len(words) == len(name) or words[len(name)].is_punctuation
    return name if closed or not set_off or after[0].tag != "," else ()


def implied_clauses(tokens: Phrase) -> Iterator[Clause]:
    """ "As a nurse" as "I am a nurse", and "my asthma" as "I have asthma"."""
    yield from _diary_entry(tokens)
    for at, token in enumerate(tokens):
        opens = at == 0 or tokens[at - 1].tag in {",", "CC"}
        if token.word in {"as", "being"} and opens:
            described = phrases.noun_phrase(tokens[at + 1 :])
            is_named = len(described) == 1 and described[0].is_a("given_name", "new_name")
            if described and not is_named and _is_about_speaker(tokens[at + 1 + len(described) :]):
                yield _clause("am", "be", described)
        elif token.word == "my" and (owned := phrases.noun_phrase(tokens[at + 1 :])):
            is_named = len(owned) > 1 or (
                owned[0].tag != "NNS" and not owned[0].is_a("generic_ill")
            )
            if is_named and phrases.is_a(owned, "illness") and not has_tag(owned, "POS"):
                yield _clause("have", "have", owned)


def _diary_entry(tokens: Phrase) -> Iterator[Clause]:
    """ "Dentist appointment on Friday" and "nut allergy here", with their "I have a"."""
    thing = phrases.noun_phrase(tokens)
    rest = tuple(takewhile(lambda token: not token.is_punctuation, tokens[len(thing) :]))
    if not thing or mentions(thing, "function", "evaluative") or "?" in tokens[-1].text:
        return
    article = Token("an" if thing[0].word[0] in "aeiou" else "a", 0, 0, "DT")
    is_dated = any(t.date for t in rest[:2]) and all(t.tag in {"IN", "TIME", "CD"} for t in rest)
    if is_dated and thing[-1].is_a("engagement"):
        yield _clause("have", "have", (article, *thing, *rest))
    elif thing[-1].word == "allergy" and spell(rest) == "here":
        yield _clause("have", "have", (article, *thing))


def _is_about_speaker(following: Phrase) -> bool:
    """Not so in "as a teacher, you should" or "as a student I lived in Rome"."""
    if mentions(following[:1], "report"):  # "As a doctor told me"
        return False
    for at, token in enumerate(following):
        if token.tag == "PRP":
            return token.word in {"i", "me"} and not has_tag(following[at : at + 3], "VBD")
    return True


def _clause(verb: str, lemma: str, rest: Phrase) -> Clause:
    at = rest[0].start
    return Clause((), (Token("I", at, at, "PRP", "i"),), (Token(verb, at, at, "VBP", lemma),), rest)
