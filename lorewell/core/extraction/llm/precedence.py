"""Lays an LLM's reading of some turns over what the local extractor read in them.

The LLM's wins. Its silence does not: a sure claim stands unless it is reworded or rejected. What a
person has deleted, pinned or corrected stands in any case.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from lorewell.core.extraction.llm.links import may_merge, merging, outdating, overruling
from lorewell.core.extraction.llm.predicates import describe
from lorewell.core.extraction.llm.reading import Finding, Reading
from lorewell.core.ingest.claims import claims_of, contradict, restates
from lorewell.core.ingest.episodes import episodes_of
from lorewell.core.language.text import fold
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.projects import may_update
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim, Edit
from lorewell.schemas.memory.statement import SURE

# What the LLM is not asked for, and keeps from a draft that it agrees with.
_INHERITED = {"known_as", "marks_change", "denies_past"}


def drafts_among(claims: Sequence[Claim], rulings: Rulings) -> list[Claim]:
    """The claims that the LLM may overrule."""
    closed = rulings.deleted | rulings.pinned | rulings.overruled.keys()
    drafts = (c for c in claims if c.origin in ("local", "llm") and c.id not in closed)
    return sorted(
        (c for c in drafts if not c.is_request), key=lambda claim: (claim.position, claim.id)
    )


def merged(
    reading: Reading,
    events: Sequence[LoggedEvent],
    stored: Sequence[Claim],
    rulings: Rulings,
    now: datetime,
) -> tuple[list[Claim], list[Edit]]:
    """The claims and edits to add. `stored` are the claims that the events have now."""
    made: dict[Finding, Claim] = {}
    edits: list[Edit] = []
    for event in events:
        own = [claim for claim in stored if claim.event_id == event.event_id]
        findings = [each for each in reading.findings if each.event_id == event.event_id]
        claims = dict(_claims(event, findings, own, rulings))
        for draft in drafts_among(own, rulings):
            by = {claim for finding, claim in claims.items() if _rewords(finding, claim, draft)}
            is_out = by or draft in reading.wrong or (claims and not _is_sure(draft))
            if is_out and draft not in claims.values():
                edits.append(overruling(draft, [*by], now))
        made |= claims
    known = {claim.id for claim in stored}
    new = {claim.id: claim for claim in made.values() if claim.id not in known}
    return [*new.values()], [*edits, *_links(made, now)]


def _claims(
    event: LoggedEvent, findings: Sequence[Finding], own: Sequence[Claim], rulings: Rulings
) -> Iterator[tuple[Finding, Claim]]:
    """Each finding's claim: a new one, or one that already says it. Deleted ones get none."""
    own = [claim for claim in own if not claim.is_request]
    drafts = drafts_among(own, rulings)
    deleted = [claim for claim in own if claim.id in rulings.deleted]
    decided = [c for c in own if c not in (*drafts, *deleted) and c.id not in rulings.overruled]
    said = {(claim.key, claim.ended): claim for claim in drafts if claim.origin == "llm"}
    fresh = claims_of(event, [each.statement for each in findings], "llm", episodes_of(event))
    for finding, claim in zip(findings, fresh, strict=True):
        if any(_rewords(finding, claim, each) or _overlap(claim, each) for each in deleted):
            continue
        if twin := next((each for each in decided if _rewords(finding, claim, each)), None):
            yield finding, twin
            continue
        agreed = next((draft for draft in drafts if draft.key == claim.key), claim)
        # A second reading of a turn must not take the id of a claim of the first.
        update = agreed.model_dump(include=_INHERITED) | {"id": digest(claim.id, len(own))}
        yield finding, said.setdefault((claim.key, claim.ended), claim.model_copy(update=update))


def _rewords(finding: Finding, claim: Claim, draft: Claim) -> bool:
    if draft in finding.rewords or claim.key == draft.key:
        return True
    if not _is_sure(draft) or draft.text.endswith("”"):
        return _overlap(claim, draft)
    # A liking for sesame, unless the model says so, does not stand in for an allergy to it.
    same_sort = describe(draft.predicate).category in (None, claim.category)
    is_akin = same_sort and bool(claim.object) and restates(claim, draft)
    return claim.ended == draft.ended and (is_akin or contradict(claim, draft))


def _overlap(one: Claim, other: Claim) -> bool:
    ours, theirs = fold(one.quote), fold(other.quote)
    return ours in theirs or theirs in ours


def _is_sure(claim: Claim) -> bool:
    return claim.confidence >= SURE


def _links(made: dict[Finding, Claim], now: datetime) -> Iterator[Edit]:
    def claims(linked: Sequence[Claim | Finding]) -> Iterator[Claim]:
        return filter(None, (made.get(e) if isinstance(e, Finding) else e for e in linked))

    for finding, claim in made.items():
        for old in claims(finding.replaces):
            if old.key != claim.key and old.said_at <= claim.said_at and may_update(claim, old):
                yield outdating(old, claim, now)
        for same in claims(finding.repeats):
            if may_merge(claim, same):
                yield merging(claim, same, now)
