"""Works out which earlier claims each local claim outdates, where no shared slot shows it.

The links depend only on the claims that came before in time, so not on the order of arrival.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter

import numpy as np

from lorewell.core.extraction import gist, pairs
from lorewell.core.extraction.pairs import Traits
from lorewell.core.extraction.relations import is_limited
from lorewell.core.ingest.claims import contradict
from lorewell.core.language.text import terms
from lorewell.core.memory.endings import ADDED, ended_by, kind_of, may_end
from lorewell.core.memory.projects import may_update
from lorewell.core.memory.timeline import HANDOVER, VAGUENESS
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement

MIN_LINK = 0.4
# Ending a true fact is worse than missing an update, and most of all for these.
_MIN_HEALTH_LINK = 0.7
_MIN_CHANGE = 0.1
# Between sure facts of different categories, such as a home and a tool.
_MIN_DISTANT_LINK = 0.95
# Two orders on one matter seldom both hold, and they need no word of change.
_MIN_ORDER_LINK = 0.2
_LOOSE = frozenset({"other", "experience", "plan"})
_SAME_MATTER = 0.6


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
    is_news |= statement.is_quotation and "used to" in statement.text
    return is_news or statement.category == "instruction" or vector[gist.CHANGE] > _MIN_CHANGE


def linked(claims: Sequence[Claim], since: datetime | None = None) -> list[Claim]:
    """The same claims, with `replaces` worked out afresh for those said from `since` on."""
    # What a wrong clock has dated counts as older than all else.
    ordered = sorted(
        claims, key=lambda c: (not c.misdated, c.said_at, c.event_id, c.position, c.id)
    )
    held, found = _Held(), {claim.id: claim for claim in claims}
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
        found |= {claim.id: claim for claim in said}
    return list(found.values())


class _Held:
    """The claims that nothing has outdated so far, by key."""

    def __init__(self) -> None:
        self._claims: dict[str, Claim] = {}
        self._traits: dict[str, Traits] = {}
        self._in_slot: defaultdict[str, set[str]] = defaultdict(set)
        self._heirs: dict[str, str] = {}
        """For a slot of one value, the key of the claim that replaced that value from outside."""

    def take(self, claim: Claim) -> None:
        rivals = self._in_slot[claim.slot] & self._claims.keys()
        lost = [key for key in rivals if not claim.ended and contradict(claim, self._claims[key])]
        for old in filter(None, map(self._claims.get, claim.replaces)):
            self._heirs[old.slot if old.exclusive else ""] = claim.key
        for key in (*lost, *claim.replaces, claim.key):
            self._claims.pop(key, None)
        if claim.is_asserted and not (claim.ended or claim.is_keyed):
            self._claims[claim.key] = claim
            self._in_slot[claim.slot] = rivals | {claim.key}

    def outdated_by(self, claim: Claim) -> tuple[str, ...]:
        if claim.category != "instruction" and is_limited(claim.text):
            return ()
        # A change of long ago does not touch what has been said since.
        changed = (claim.valid_to if claim.ended else claim.valid_from) or claim.said_at
        earlier = [
            each
            for key, each in self._claims.items()
            if key != claim.key and (each.misdated or each.said_at - changed < VAGUENESS)
            if may_update(claim, each)
        ]
        traits = [self._of(each) for each in earlier]
        named = set(ended_by(self._of(claim), traits))
        found = [each for each, its in zip(earlier, traits, strict=True) if its in named]
        found = found or [each for each in earlier if each.key == self._heirs.get(claim.slot)]
        found = found or self._likely(claim, earlier)
        return tuple(sorted(each.key for each in found if may_end(claim, each)))

    def _likely(self, claim: Claim, earlier: list[Claim]) -> list[Claim]:
        """The candidates compete, with each other and with none, so a long history adds no risk."""
        new = self._of(claim)
        if not (known := [each for each in earlier if self._of(each).vector.size]):
            return []
        vectors = np.array([self._of(each).vector for each in known])
        near = [known[row] for row in pairs.nearest(new.vector, vectors)]
        outdates, restates = pairs.log_odds(new, [*map(self._of, near)]).T
        odds = np.exp(outdates.clip(max=30)) * (restates < 0)
        best = near[odds.argmax()]
        # One thing may have been told twice, in other words.
        same = [
            at
            for at, each in enumerate(near)
            if odds[at] > odds.max() / 3
            and pairs.alike(self._of(each), self._of(best)) > _SAME_MATTER
        ]
        is_sure = odds[same].sum() / (1 + odds.sum()) >= _needed(new, self._of(best))
        return [near[at] for at in same if is_sure and not _is_other(claim, near[at])]

    def _of(self, claim: Claim) -> Traits:
        if claim.id not in self._traits:
            vector = gist.vector_of(claim.gist)
            self._traits[claim.id] = Traits(claim, np.empty(0, "f4") if vector is None else vector)
        return self._traits[claim.id]


def _needed(new: Traits, old: Traits) -> float:
    ours, theirs = new.statement, old.statement
    are_triples = not (ours.is_quotation or theirs.is_quotation)
    is_distant = ours.category != theirs.category and not _LOOSE & {ours.category, theirs.category}
    is_distant |= kind_of(old) not in ("", kind_of(new)) and not ours.ended
    # Little but another home ends a home, and that has its slot.
    if are_triples and (is_distant or (theirs.predicate == "lives_in" != ours.predicate)):
        return _MIN_DISTANT_LINK
    if ours.category == "instruction" == theirs.category and not new.thing.isdisjoint(old.thing):
        return _MIN_ORDER_LINK
    is_of_home = ours.category == "identity" and ours.marks_change and not ours.is_hint
    if theirs.predicate == "lives_in" and not is_of_home:
        return _MIN_DISTANT_LINK
    return _MIN_HEALTH_LINK if theirs.category == "health" else MIN_LINK


def _is_other(new: Claim, old: Claim) -> bool:
    """Whether the words show that the change is of another thing than the old one."""
    if not new.ended:
        return old.predicate == "has" and ADDED.match(new.text) is not None
    is_newer_one = old.marks_change and new.said_at - old.said_at < HANDOVER
    is_named = not new.object.islower() and not {*terms(new.object)} <= {*terms(old.text)}
    return is_newer_one or is_named or " used to " in new.text
