"""Works out which earlier claims each local claim outdates, where no shared slot shows it.

The links depend only on the claims that came before in time, so not on the order of arrival.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

import numpy as np

from lorewell.core.extraction import gist, pairs
from lorewell.core.extraction.pairs import Traits
from lorewell.core.ingest.claims import contradict
from lorewell.core.language.text import fold, terms
from lorewell.core.memory.timeline import VAGUENESS
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement

MIN_LINK = 0.5
# Ending a true fact is worse than missing an update, and most of all for these.
_MIN_HEALTH_LINK = 0.7
_MIN_CHANGE = 0.1
# The longer ago a thing was said, the likelier it is to have changed.
_SEASON, _AGE_BONUS = timedelta(days=90), 1.0
_SAME_MATTER = 0.6
_SPOUSE = frozenset(
    terms("husband wife spouse partner boyfriend girlfriend fiancé fiancée married")
)
_PARTED = frozenset(terms("divorce divorced separated widow widowed widower single"))
_OUTLIVES = frozenset({"name", "birthday", "comes_from", "died"})


def may_outdate(statement: Statement) -> bool:
    vector = gist.vector_of(statement.gist)
    if vector is None or statement.is_request:
        return False
    is_news = (
        statement.ended
        or statement.marks_change
        or statement.is_hint
        or statement.predicate == "died"
    )
    return is_news or statement.category == "instruction" or vector[gist.CHANGE] > _MIN_CHANGE


def linked(claims: Iterable[Claim], since: datetime | None = None) -> list[Claim]:
    """The same claims, with `replaces` worked out afresh for those said from `since` on."""
    # What a wrong clock has dated counts as older than all else.
    ordered = sorted(
        claims, key=lambda c: (not c.misdated, c.said_at, c.event_id, c.position, c.id)
    )
    held, found = _Held(), []
    for moment, together in groupby(ordered, key=attrgetter("said_at")):
        is_due = since is None or moment >= since
        said = [
            claim.model_copy(update={"replaces": held.outdated_by(claim)})
            if is_due and claim.origin == "local" and may_outdate(claim)
            else claim
            for claim in together
        ]
        for claim in said:
            held.take(claim)
        found += said
    return found


class _Held:
    """The claims that nothing has outdated so far, by key."""

    def __init__(self) -> None:
        self._claims: dict[str, Claim] = {}
        self._traits: dict[str, Traits] = {}
        self._in_slot: defaultdict[str, set[str]] = defaultdict(set)

    def take(self, claim: Claim) -> None:
        rivals = self._in_slot[claim.slot] & self._claims.keys()
        lost = [key for key in rivals if not claim.ended and contradict(claim, self._claims[key])]
        for key in (*lost, *claim.replaces, claim.key):
            self._claims.pop(key, None)
        if claim.is_asserted and not claim.ended:
            self._claims[claim.key] = claim
            self._in_slot[claim.slot] = rivals | {claim.key}

    def outdated_by(self, claim: Claim) -> tuple[str, ...]:
        # A change of long ago does not touch what has been said since.
        changed = (claim.valid_to if claim.ended else claim.valid_from) or claim.said_at
        earlier = [
            each
            for key, each in self._claims.items()
            if key != claim.key and (each.misdated or each.said_at - changed < VAGUENESS)
        ]
        named = list(_named(self._of(claim), map(self._of, earlier)))
        keys = {each.key for each in earlier if self._of(each) in named} if named else set()
        return tuple(sorted(keys or {each.key for each in self._likely(claim, earlier)}))

    def _likely(self, claim: Claim, earlier: list[Claim]) -> list[Claim]:
        """The candidates compete, with each other and with none, so a long history adds no risk."""
        new = self._of(claim)
        if not (known := [each for each in earlier if self._of(each).vector.size]):
            return []
        vectors = np.array([self._of(each).vector for each in known])
        near = [known[row] for row in pairs.nearest(new.vector, vectors)]
        ages = np.clip([(claim.said_at - each.said_at) / _SEASON for each in near], 0, 1)
        outdates, restates = pairs.log_odds(new, [*map(self._of, near)]).T
        odds = np.exp(outdates.clip(max=30) + _AGE_BONUS * ages) * (restates < 0)
        best = near[odds.argmax()]
        # One thing may have been told twice, in other words.
        same = [
            at
            for at, each in enumerate(near)
            if odds[at] > odds.max() / 3
            and pairs.alike(self._of(each), self._of(best)) > _SAME_MATTER
        ]
        needed = _MIN_HEALTH_LINK if best.category == "health" else MIN_LINK
        is_sure = odds[same].sum() / (1 + odds.sum()) >= needed
        return [near[at] for at in same if is_sure and _may_end(claim, near[at])]

    def _of(self, claim: Claim) -> Traits:
        if claim.id not in self._traits:
            vector = gist.vector_of(claim.gist)
            self._traits[claim.id] = Traits(claim, np.empty(0, "f4") if vector is None else vector)
        return self._traits[claim.id]


def _may_end(new: Claim, old: Claim) -> bool:
    """An allergy ends only by name. Claims of one slot are left to the timeline."""
    if old.predicate == "allergic_to":
        return {*terms(old.object)} <= {*terms(new.text)} and new.subject == old.subject
    return not (new.slot == old.slot and new.exclusive and not new.ended)


def _named(new: Traits, earlier: Iterable[Traits]) -> Iterator[Traits]:
    """What a sure statement ends by naming it, or by its very nature."""
    ours = new.statement
    if ours.predicate == "died":
        yield from (old for old in earlier if _ends_with_death(ours, old))
    elif (ours.predicate, ours.object) == ("works_at", "nowhere"):
        jobs = (old for old in earlier if old.statement.predicate in ("works_at", "works_as"))
        yield from (old for old in jobs if old.statement.subject == ours.subject)
    elif _is_parting(new):
        yield from (old for old in earlier if _is_of_spouse(ours, old))
    elif new.thing and (ours.ended or (ours.marks_change and not ours.is_quotation)):
        yield from (old for old in earlier if _is_named_by(new, old))


def _is_named_by(new: Traits, old: Traits) -> bool:
    ours, theirs = new.statement, old.statement
    is_taste = [each.predicate == "likes" for each in (ours, theirs)]
    if fold(ours.subject) != fold(theirs.subject) or (any(is_taste) and not all(is_taste)):
        return ours.ended and theirs.is_quotation and new.thing <= old.thing
    if all(is_taste) and (ours.ended == (ours.negated == theirs.negated)):
        return bool(old.thing) and (new.thing <= old.thing or old.thing <= new.thing)
    if ours.predicate == "plans_to" == theirs.predicate:
        return new.thing <= old.thing
    named = old.thing | {*terms(theirs.predicate.replace("_", " "))}
    return (ours.ended or ours.negated) and not theirs.negated and new.thing <= named


def _ends_with_death(death: Statement, old: Traits) -> bool:
    theirs, whose = old.statement, death.subject.rpartition("'s ")
    if theirs.predicate == "has" and theirs.subject == whose[0]:
        return {*terms(whose[2])} <= old.thing
    is_theirs = f"{fold(theirs.subject)} ".startswith(f"{fold(death.subject)} ")
    is_state = theirs.predicate not in _OUTLIVES and theirs.category != "experience"
    return bool(whose[0]) and is_theirs and is_state


def _is_parting(new: Traits) -> bool:
    ours = new.statement
    return ours.predicate == "marital_status" and not ours.negated and bool(new.thing & _PARTED)


def _is_of_spouse(parting: Statement, old: Traits) -> bool:
    theirs = old.statement
    whose, _, who = theirs.subject.rpartition("'s ")
    if theirs.subject == parting.subject and theirs.category in ("relation", "other"):
        named = old.wording if theirs.is_quotation else old.thing
        return not _SPOUSE.isdisjoint({*terms(theirs.predicate), *named})
    return whose == parting.subject and not _SPOUSE.isdisjoint(terms(who))
