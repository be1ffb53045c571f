"""Works out which facts a correction replaces. If its words leave that in doubt, none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from lorewell.core.flywheel.corrections import Correction, Swap
from lorewell.core.ingest.claims import claims_of, slot_and_key
from lorewell.core.language.text import fold, sentences, terms
from lorewell.core.memory.projects import project_of
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.memory.statement import OF_ITS_TYPE, Statement

_BESIDES = regex.compile(r"\b(?:also|too|as well|another|besides)\b", regex.IGNORECASE)
_NOTE_CHARS = 300
_READ_CHARS = 2_000
_ASKER = regex.compile(r"\b(?:i|my|we|our|user)\b")
_ADDRESSEE = regex.compile(r"\byour?\b")
_WHICH_KIND = regex.compile(r"\b(?:which|what)(?: \w+ of)? \w+(?= (?:do|did|am|is|are) )")
_CLAUSE_END = regex.compile(r"[,;:—–]| (?:so|and|but) ")
_FRAME = frozenset(
    terms(
        "user you're you've know remember recall remind tell told said mentioned based"
        " according memory records believe think earlier currently now since please yes"
    )
)
"""Words used to ask for a fact or to give it, which add no content of their own."""
_NAMING = frozenset(terms("name called"))
_NO_VALUE = regex.compile(
    r"\b(?:not|no|none|an?|private|secret|personal|fine|ok|okay|old|different|changed|something"
    r"|irrelevant|unrelated|gone|over)\b"
)


class Suspects(NamedTuple):
    """The facts that a correction may be about, each represented by one of its claims."""

    named: Sequence[Claim]
    used: Sequence[Claim]
    """Those that the exchange spoke of."""
    unmentioned: Sequence[Claim]
    """The others that the correction's own statements would compete with."""


def is_asserted(fact: Fact, asked: str, reply: str | None, swap: Swap) -> bool:
    """Whether the exchange states this fact about the user, and does not just share its value.

    "Sydney" may be the answer to a quiz question, and not the user's home.
    """
    value = set(terms(fact.object))
    own = set(terms(f"{fact.text} {fact.predicate}".replace("_", " "))) | _FRAME
    if own & _NAMING:
        own |= _NAMING
    question = _WHICH_KIND.sub("", fold(asked[:_READ_CHARS]))
    sought = set(terms(question))
    is_asked = bool(_ASKER.search(question) and sought <= own and sought - value - _FRAME)
    if reply is None:
        return is_asked
    parts = sentences(fold(reply[:_READ_CHARS]))
    # "It's Ghent" answers a whole sentence. "Not Porto" says which part of one is meant.
    if swap.wrong:
        parts = [clause for sentence in parts for clause in _CLAUSE_END.split(sentence)]
    giving = (part for part in parts if value & set(terms(part)) and set(terms(part)) <= own)
    return any(is_asked or _ADDRESSEE.search(part) for part in giving)


def corrected(event: LoggedEvent, reading: Correction, suspects: Suspects) -> list[Claim]:
    statements = [*_stated(event, reading, suspects)] or [*_swapped(reading, suspects)]
    is_read = statements or reading.facts or reading.orders or reading.is_edit
    if not is_read and len(suspects.named) == 1:
        statements = [*_in_place_of(suspects.named[0], reading)]
    sure = (each.model_copy(update={"confidence": 1}) for each in statements)
    # What replaces a project's fact stays in that project, even if the feedback names none.
    replaced = {key for each in statements for key in each.replaces}
    projects = (c.project for c in (*suspects.named, *suspects.used) if c.key in replaced)
    placed = event.model_copy(update={"project": event.project or next(projects, None)})
    return claims_of(placed, sure, "correction")


def _stated(event: LoggedEvent, reading: Correction, suspects: Suspects) -> Iterator[Statement]:
    """The correction's statements. It may be in the assistant's voice, which limits them.

    Unless the user objects in their own voice, only facts that were at issue are overruled.
    """
    at_issue = {_topic(claim) for claim in (*suspects.named, *suspects.used)}
    elsewhere = {_topic(claim) for claim in suspects.unmentioned} - at_issue
    own = [s for s in reading.facts if reading.objects or _topic(s) not in elsewhere]
    statements = [*own, *(each for each in reading.retold if _topic(each) in at_issue)]
    said = {slot_and_key(each, project_of(each, event))[1] for each in statements}
    # A new allergy must not replace another.
    wrong = [c for c in suspects.named if c.key not in said and c.category != "health"]
    for each in statements:
        adds = each.negated or _BESIDES.search(reading.text)
        rivals = () if adds else (claim.key for claim in wrong if _topic(claim) == _topic(each))
        yield each.model_copy(update={"replaces": (*each.replaces, *rivals)})


def _swapped(reading: Correction, suspects: Suspects) -> Iterator[Statement]:
    """For "It's Ghent, not Porto": the one fact about Porto, with Ghent in its place."""
    if (swap := reading.swap) is None:
        return
    right, found = swap.right, {}
    for claim in suspects.named or suspects.used:
        wrong = swap.wrong or (claim.object if _can_take(claim, right, reading) else None)
        pattern = wrong and regex.compile(rf"\b{regex.escape(wrong)}\b", regex.IGNORECASE)
        if pattern and pattern.search(claim.object):
            words = {n: pattern.sub(lambda _: right, getattr(claim, n)) for n in ("object", "text")}
            found[claim.key] = _like(claim, **words, quote=reading.text, replaces=(claim.key,))
    if len(found) == 1:
        yield from found.values()


def _in_place_of(claim: Claim, reading: Correction) -> Iterator[Statement]:
    """A bare denial ends the fact. Unparsed text on the same subject replaces it verbatim."""
    text, is_vital = reading.text, claim.category == "health"
    if not text and (reading.objects or not is_vital):
        yield _like(claim, quote="", ended=True)
    matter = set(terms(claim.text)) - set(terms(f"user {claim.subject}"))
    is_plain = len(text) <= _NOTE_CHARS and not (reading.is_complaint or reading.retold or is_vital)
    if is_plain and not matter.isdisjoint(terms(text)):
        yield _like(claim, object=text, text=text, quote=text, negated=False, replaces=(claim.key,))


def _can_take(claim: Claim, new: str, reading: Correction) -> bool:
    """Whether `new` is the same kind of value: a name for a name, or a number for a number."""
    old = claim.object
    if reading.is_complaint or _NO_VALUE.search(fold(new)):
        return False
    if old[:1].isdigit() or new[:1].isdigit():
        return old[:1].isdigit() and new[:1].isdigit()
    if old.islower() and new.islower():
        return reading.objects and claim.exclusive and claim.category != "health"
    return old.istitle() and new.istitle()


def _topic(statement: Statement) -> tuple[str, str]:
    return statement.subject, statement.predicate


def _like(claim: Claim, **changes: object) -> Statement:
    same = {"subject", "predicate", "object", "text", "category", "negated", "exclusive"}
    borrowed = claim.model_dump(include=same | OF_ITS_TYPE) | {"context": claim.lineage}
    return Statement.model_validate(borrowed | changes)
