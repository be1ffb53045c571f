"""Making edits, and working out which of them are in force."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Literal

from lorewell.schemas.base import digest
from lorewell.schemas.memory.ledger import Claim, Edit


def edit(
    kind: Literal["delete", "pin", "archive", "merge"],
    targets: Iterable[str],
    slots: Iterable[str],
    *,
    at: datetime,
    reason: str,
    occasion: int | None = None,
) -> Edit:
    """Without an `occasion`, a decision always gets the same id, so an undone one stays undone."""
    ordered = tuple(sorted(set(targets)))
    return Edit(
        id=digest(kind, ordered, occasion),
        kind=kind,
        targets=ordered,
        slots=tuple(sorted(set(slots))),
        at=at,
        reason=reason,
    )


class Rulings:
    """The net effect of some edits, whatever their order."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        deleters: defaultdict[str, list[str]] = defaultdict(list)
        for each in edits:
            for target in each.targets if each.kind == "delete" else ():
                deleters[target].append(each.id)

        @cache
        def is_deleted(target: str) -> bool:
            return any(not is_deleted(deleter) for deleter in deleters.get(target, ()))

        self.deleted = {target for target in deleters if is_deleted(target)}
        self.in_force = [each for each in edits if each.id not in self.deleted]
        self.pinned = {t for each in self.in_force if each.kind == "pin" for t in each.targets}
        self.merged = _synonyms(each for each in self.in_force if each.kind == "merge")
        self._archivals = {each.targets: each for each in edits if each.kind == "archive"}
        self.overruled = {e.targets[0]: e.by for e in self.in_force if e.kind == "overrule"}
        """For each claim that the LLM read otherwise, the ids of the claims in its place."""
        self.outdates: dict[str, tuple[str, ...]] = {}
        """By a claim's id, the keys that the LLM found it to replace."""
        for each in self.in_force:
            for claim_id in each.by if each.kind == "outdate" else ():
                self.outdates[claim_id] = (*self.outdates.get(claim_id, ()), *each.targets)

    def amended(self, claims: Sequence[Claim]) -> list[Claim]:
        """The claims that are not overruled, each with all the keys that it replaces."""
        key_of = {claim.id: claim.key for claim in claims}
        # Whatever replaces a claim also replaces its rewordings.
        rewordings: defaultdict[str, set[str]] = defaultdict(set)
        for claim_id in self.overruled.keys() & key_of.keys():
            heirs = self.overruled[claim_id]
            rewordings[key_of[claim_id]].update(key_of[heir] for heir in heirs if heir in key_of)

        def amend(claim: Claim) -> Claim:
            keys = {*claim.replaces, *self.outdates.get(claim.id, ())}
            keys = keys.union(*(rewordings.get(key, ()) for key in keys))
            if keys == {*claim.replaces}:
                return claim
            return claim.model_copy(update={"replaces": tuple(sorted(keys))})

        return [amend(claim) for claim in claims if claim.id not in self.overruled]

    def archival(self, claim_ids: Iterable[str]) -> Edit | None:
        """The archival of exactly these claims, even if undone. One more claim revives a fact."""
        return self._archivals.get(tuple(sorted(claim_ids)))


def _synonyms(merges: Iterable[Edit]) -> dict[str, str]:
    groups: dict[str, set[str]] = {}
    for merge in merges:
        joined = set[str]().union(*(groups.get(key, {key}) for key in merge.targets))
        groups.update(dict.fromkeys(joined, joined))
    return {key: min(group) for key, group in groups.items()}
