"""Edits of memories by people and tools: add, correct, settle, pin, delete and undo.

Each edit is logged, so it outlasts a rebuild and can be undone.
"""

import uuid
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from pydantic import ConfigDict

from lorewell.core.ingest.claims import claims_of, turn_of
from lorewell.core.ingest.scrub import scrub_text
from lorewell.core.language.dates import with_calendar_dates
from lorewell.core.memory.draft import Draft
from lorewell.core.memory.edits import Rulings, edit
from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.errors import InvalidInputError, NotFoundError, check_encodable, checked
from lorewell.schemas.events.event import LoggedEvent, Name, Scope
from lorewell.schemas.memory.ledger import Change, Claim, Edit, slots_of
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.memory.statement import Statement
from lorewell.tasks.services import Services

MAX_FACT_CHARS = 2_000


class _EventIds(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    event_ids: tuple[Name, ...]


class Editor:
    """Edits one user's memories. An id of any other scope is simply not found."""

    def __init__(
        self, services: Services, scope: Scope, now: datetime, *, spare_pinned: bool = False
    ) -> None:
        self._spare_pinned = spare_pinned
        self._services = services
        self._scope = scope
        self._now = now
        self._user = services.store.user(scope)

    def get(self, memory_id: str) -> Memory:
        check_encodable(memory_id=memory_id)
        for memory in self._user.memories([memory_id]):
            return memory
        raise NotFoundError("Memory not found for this user.")

    def history(self, memory_id: str) -> list[Change]:
        """A fact that was merged into another is gone, but its history stays."""
        check_encodable(memory_id=memory_id)
        if changes := self._user.changes(memory_id=memory_id):
            return changes
        raise NotFoundError("Memory not found for this user.")

    def sources(self, memory_id: str) -> list[LoggedEvent]:
        events = self._user.events(self.get(memory_id).sources)
        return sorted(events, key=lambda event: event.occurred_at)

    def events(self, event_ids: Iterable[str]) -> list[LoggedEvent]:
        wanted = checked(_EventIds, event_ids=event_ids).event_ids
        found = {event.event_id: event for event in self._user.events(wanted)}
        return [found[event_id] for event_id in dict.fromkeys(wanted) if event_id in found]

    def add(self, text: str, expires: datetime | None) -> Fact:
        event = self._event(text, self._now)
        statement = self._read(event) or _note(event, self._scope.user_id)
        return self._assert(event, statement, {"valid_to": expires} if expires else {})

    def correct(self, memory_id: str, text: str) -> Fact:
        with self._services.store.user_lock(self._scope):
            old, claim = self._fact(memory_id)
            event = self._event(text, _after(old, self._now))
            # Wording that the extractor cannot read still fills the old slot, for later updates.
            inherited = claim.model_dump(include={"subject", "predicate", "category", "exclusive"})
            statement = self._read(event) or _note(event, old.subject).model_copy(update=inherited)
            return self._assert(event, statement, {"replaces": (old.key,)}, like=claim)

    def settle(self, memory_id: str) -> Fact:
        with self._services.store.user_lock(self._scope):
            fact, claim = self._fact(memory_id)
            if fact.status != "disputed":
                raise InvalidInputError(
                    f"Only a disputed fact can be settled; this is {fact.status}."
                )
            sides = [fact, *map(self.get, fact.disputed_with)]
            event = self._event(fact.text, max(_after(side, self._now) for side in sides))
            return self._assert(event, claim, {}, like=claim)

    def pin(self, memory_id: str) -> list[Change]:
        with self._services.store.user_lock(self._scope):
            memory = self.get(memory_id)
            return self._decide("pin", _targets(memory), slots_of(memory), "pinned by hand")

    def unpin(self, memory_id: str) -> list[Change]:
        with self._services.store.user_lock(self._scope):
            memory = self.get(memory_id)
            pins = [each.id for each in self._in_force(memory) if each.kind == "pin"]
            return self._decide("delete", pins, slots_of(memory), "unpinned by hand")

    def delete(self, memory_id: str, *, keep_passages: bool) -> list[Change]:
        with self._services.store.user_lock(self._scope):
            memory = self.get(memory_id)
            # Otherwise recall would go on serving the deleted fact in its speaker's own words.
            passages = memory.episode_ids if memory.kind == "fact" and not keep_passages else ()
            targets, slots = [*_targets(memory), *passages], [*slots_of(memory), *passages]
            return self._decide("delete", targets, slots, "deleted by hand")

    def undo(self, change_id: str) -> list[Change]:
        check_encodable(change_id=change_id)
        with self._services.store.user_lock(self._scope):
            for change in self._user.changes([change_id]):
                if not change.inputs:
                    raise InvalidInputError(
                        "This change only followed from others. Undo the change to its sources, or "
                        "delete the memory."
                    )
                return self._decide("delete", change.inputs, change.slots, f"undo of {change.id}")
            raise NotFoundError("Change not found for this user.")

    def _decide(
        self,
        kind: Literal["delete", "pin"],
        targets: Iterable[str],
        slots: Iterable[str],
        reason: str,
    ) -> list[Change]:
        slots = set(slots)
        with self._services.store.user_lock(self._scope):
            summaries = [summary.id for summary in self._user.memories(kind="summary")]
            with self._services.drafting(self._scope, [*slots, *summaries]) as draft:
                occasion = draft.user_state.version
                ruling = edit(kind, targets, slots, at=self._now, reason=reason, occasion=occasion)
                if _has_effect(ruling, draft):
                    draft.add(edits=[ruling])
                    _withdraw_summaries_of_deleted(draft)
                    return self._commit(draft)
        return []

    def _commit(self, draft: Draft) -> list[Change]:
        if self._spare_pinned and _alters_pinned(draft):
            raise InvalidInputError(
                "This would change a memory that the user has pinned, which only they can do."
            )
        change_set = draft.change_set(self._now)
        self._services.commit(change_set)
        return list(change_set.records.changes)

    def _assert(
        self,
        event: LoggedEvent,
        statement: Statement,
        overrides: dict[str, object],
        like: Claim | None = None,
    ) -> Fact:
        if like:
            event = event.model_copy(update={"agent_id": like.agent_id})
        wording = with_calendar_dates(event.content, event.occurred_at)
        fields = statement.model_dump() | {"text": wording, "quote": event.content, "confidence": 1}
        [claim] = claims_of(event, [checked(Statement, **fields | overrides)], "hand")
        with self._services.drafting(self._scope, claim.slots) as draft:
            draft.events.append(event)
            draft.add(claims=[claim])
            self._commit(draft)
        return next(fact for fact in draft.facts if claim.id in fact.claim_ids)

    def _event(self, text: str, at: datetime) -> LoggedEvent:
        content = scrub_text(text).strip() if isinstance(text, str) else ""
        if not 0 < len(content) <= MAX_FACT_CHARS:
            raise InvalidInputError(f"A fact's text has 1 to {MAX_FACT_CHARS:,} characters.")
        return LoggedEvent(
            **self._scope.model_dump(),
            event_id=f"by-hand-{uuid.uuid4().hex[:16]}",
            content=content,
            occurred_at=at,
            fingerprint=digest(content),
        )

    def _read(self, event: LoggedEvent) -> Statement | None:
        turn = turn_of(event)
        if turn is None:
            return None
        found = self._services.extractor.extract(
            [turn.model_copy(update={"text": _in_first_person(turn.text)})]
        )
        return found[0][0] if len(found[0]) == 1 and not found[0][0].ended else None

    def _fact(self, memory_id: str) -> tuple[Fact, Claim]:
        fact = self.get(memory_id)
        if fact.kind != "fact":
            raise InvalidInputError(
                "Only facts can be changed: episodes and summaries follow what was said."
            )
        claims = self._user.claims_of_events(fact.sources)
        return fact, next(c for c in claims if c.id in fact.claim_ids and c.key == fact.key)

    def _in_force(self, memory: Memory) -> list[Edit]:
        rulings = Rulings(self._user.ledger(slots_of(memory)).edits)
        return [
            each for each in rulings.in_force if not {*each.targets}.isdisjoint(_targets(memory))
        ]


def _in_first_person(text: str) -> str:
    """Rewords "User lives in Ghent" in the first person, which the extractor reads."""
    opening, _, rest = text.partition(" ")
    return {"user": f"I {rest}", "user's": f"My {rest}"}.get(opening.lower(), text)


def _note(event: LoggedEvent, subject: str) -> Statement:
    text = event.content
    return Statement(
        subject=subject, predicate="note", object=text, text=text, category="other", quote=text
    )


def _targets(memory: Memory) -> tuple[str, ...]:
    return memory.claim_ids if memory.kind == "fact" else (memory.id,)


def _after(memory: Memory, now: datetime) -> datetime:
    """A time after the memory's, even if its producer's clock runs ahead of ours."""
    return max(now, memory.last_confirmed + timedelta(microseconds=1))


def _has_effect(ruling: Edit, draft: Draft) -> bool:
    """Whether the edit changes anything. Logging a repeat would take two undos to reverse."""
    rulings = Rulings(list(draft.edits.values()))
    return not (rulings.deleted if ruling.kind == "delete" else rulings.pinned) >= {*ruling.targets}


def _alters_pinned(draft: Draft) -> bool:
    """Whether a pinned memory's text or status changes. A new source alone does not count."""
    after = {(memory.id, memory.text, memory.status) for memory in draft.memories.values()}
    return any((m.id, m.text, m.status) not in after for m in draft.stored.memories if m.pinned)


def _withdraw_summaries_of_deleted(draft: Draft) -> None:
    """Removes the summaries that quote a deleted memory. The next nightly run rewrites them."""
    deleted = {memory.id for memory in draft.memories.values() if memory.status == "deleted"}
    draft.withdraw([each for each in draft.summaries if not deleted.isdisjoint(each.made_from)])
