"""Builds the change log: what differs between two states of memories, why, and how to undo it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lorewell.schemas.base import digest
from lorewell.schemas.memory.ledger import Action, Change, Claim, Edit, slots_of
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.memory.storage import UserState

_ORIGINS = {
    "local": "said",
    "llm": "read by the LLM",
    "answer": "answered",
    "hand": "added by hand",
    "correction": "corrected",
    "keyed": "set by the product",
}


class _Cause(NamedTuple):
    words: str
    inputs: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()


def changes_between(
    before: Mapping[str, Memory],
    after: Mapping[str, Memory],
    new_claims: Sequence[Claim],
    new_edits: Sequence[Edit],
    user_state: UserState,
    now: datetime,
) -> tuple[Change, ...]:
    causes = _Causes(before, after, new_claims, new_edits)
    rejected = {e.targets[0] for e in new_edits if e.kind == "overrule" and not e.by}
    changes = []
    for memory in {**before, **after}.values():
        for action in _actions(before.get(memory.id), after.get(memory.id), rejected):
            cause = causes.of(action, memory)
            changes.append(
                Change(
                    id=digest(memory.id, action, user_state.version),
                    memory_id=memory.id,
                    action=action,
                    cause=cause.words,
                    at=now,
                    inputs=cause.inputs,
                    slots=cause.slots,
                )
            )
    return tuple(changes)


def _actions(old: Memory | None, new: Memory | None, rejected: set[str]) -> Iterator[Action]:
    if new is None:
        is_merged = isinstance(old, Fact) and not rejected.issuperset(old.claim_ids)
        yield "merged" if is_merged else "withdrawn"
    elif old is None:
        yield "created"
        if new.status != "active":
            yield new.status
    elif new.status != old.status:
        yield "restored" if new.status == "active" else new.status
    elif new.pinned != old.pinned:
        yield "pinned" if new.pinned else "unpinned"
    elif new != old:
        yield "confirmed" if new.kind == "fact" and {*new.sources} > {*old.sources} else "revised"


class _Causes:
    def __init__(
        self,
        before: Mapping[str, Memory],
        after: Mapping[str, Memory],
        claims: Sequence[Claim],
        edits: Sequence[Edit],
    ) -> None:
        self._before, self._after = before, after
        is_by_hand = any(claim.origin == "hand" for claim in claims)
        self._one_edit: list[Claim | Edit] = [*claims, *edits] if is_by_hand else []
        self._claims = {claim.id: claim for claim in claims}
        self._claims_in: defaultdict[str, list[Claim]] = defaultdict(list)
        self._edits_in: defaultdict[str, list[Edit]] = defaultdict(list)
        for claim in claims:
            for slot in claim.slots:
                self._claims_in[slot].append(claim)
        for edit in edits:
            for slot in edit.slots:
                self._edits_in[slot].append(edit)

    def of(self, action: Action, memory: Memory) -> _Cause:
        """An edit by hand is undone whole, with the pin that it moved or the fact that it hid."""
        cause = self._nearest(action, memory)
        return _caused_by(cause.words, self._one_edit) if self._one_edit and cause.inputs else cause

    def _nearest(self, action: Action, memory: Memory) -> _Cause:
        if edits := self._edits_behind(action, memory):
            return _caused_by(edits[0].reason, edits)
        if memory.kind == "fact":
            return self._of_fact(action, memory)
        if action != "created":
            return _Cause("its sources changed")
        words = "said" if memory.kind == "episode" else "summarised"
        return _Cause(words, (memory.id,), (memory.id,))

    def _edits_behind(self, action: Action, memory: Memory) -> list[Edit]:
        near = {edit.id: edit for slot in slots_of(memory) for edit in self._edits_in[slot]}
        own = sorted(memory.claim_ids) if memory.kind == "fact" else []
        archivals = [e for e in near.values() if e.kind == "archive" and list(e.targets) == own]
        if action == "archived" and archivals:
            return archivals
        if action == "created" and not self._claims.keys().isdisjoint(own):
            return []
        if action == "superseded" and self._one_edit:
            return []
        return [edit for edit in near.values() if _may_explain(edit, action, memory)]

    def _of_fact(self, action: Action, fact: Fact) -> _Cause:
        winner = self._after.get(fact.superseded_by or "")
        if action == "superseded" and isinstance(winner, Fact):
            # If the two stood side by side, only what has since been said decided between them.
            stood = self._before.keys() >= {fact.id, winner.id}
            deciding = tuple(each for each in winner.claim_ids if stood and each in self._claims)
            return _Cause(f"replaced by {winner.id}", deciding or winner.claim_ids, winner.slots)
        claims = [self._claims[each] for each in fact.claim_ids if each in self._claims] or [
            claim for slot in fact.slots for claim in self._claims_in[slot]
        ]
        if not claims:
            return _Cause("derived again from its claims")
        words = f"{_ORIGINS[claims[-1].origin]} in event {claims[-1].event_id}"
        return _caused_by(words, claims)


def _caused_by(words: str, records: Sequence[Claim | Edit]) -> _Cause:
    slots = {slot for record in records for slot in record.slots}
    return _Cause(words, tuple(record.id for record in records), tuple(sorted(slots)))


def _may_explain(edit: Edit, action: Action, memory: Memory) -> bool:
    """Whether an edit in the memory's slots may be why it changed so."""
    if edit.kind == "overrule":
        return action == "restored" or (
            memory.kind == "fact" and edit.targets[0] in memory.claim_ids
        )
    if edit.kind == "outdate":
        # Within one slot the later claim wins by itself, and undoing the edit would do nothing.
        is_target = memory.kind == "fact" and memory.key in edit.targets
        return action == "superseded" and is_target and len(edit.slots) > 1
    return edit.kind != "archive"
