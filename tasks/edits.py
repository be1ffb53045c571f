"""Edits of memories by people and tools: add, correct, settle, pin, delete and undo.

Each edit is logged, so it outlasts a rebuild and can be undone.
"""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, Literal, cast

from pydantic import ConfigDict

from lorewell.core.editing.amending import amended, check_dates
from lorewell.core.editing.effects import (
    altered,
    check_current,
    claims_by_hand,
    has_effect,
    withdraw_outdated_summaries,
)
from lorewell.core.editing.reader import Reader, usual_speaker
from lorewell.core.ingest.scrub import scrub_text
from lorewell.core.memory.draft import Draft
from lorewell.core.memory.edits import Rulings, edit
from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.errors import InvalidInputError, NotFoundError, check_encodable, checked
from lorewell.schemas.events.event import BY_HAND, LoggedEvent, Name, Scope
from lorewell.schemas.memory.amendment import Amendment
from lorewell.schemas.memory.ledger import Change, Claim, Edit, slots_of
from lorewell.schemas.memory.memories import Fact, Memory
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

    def add(self, text: str, expires: datetime | None, project: str | None) -> Fact:
        text, reader = _checked_text(text), self._reader()
        statements = reader.read(text) or [reader.noted(text)]
        if expires:
            statements = [each.model_copy(update={"valid_to": expires}) for each in statements]
        statements.sort(key=lambda each: each.ended)
        event = self._event(text, self._now, reader.speaker, project=project)
        return self._assert(event, claims_by_hand(event, statements))

    def correct(self, memory_id: str, asked: Amendment) -> Fact:
        asked = _checked(asked)
        with self._services.store.user_lock(self._scope):
            old, sources = self._fact(memory_id)
            if old.keyed and asked != Amendment(never_true=True):
                raise InvalidInputError("The product set this fact. Change it with set_fact.")
            reader = self._reader(sources[0])
            new = amended(old, sources[0], asked, reader)
            rulings = [self._hiding(old, "it was never true")] if new.never_true else []
            if not new.statements:
                self._decide(*rulings)
                return cast(Fact, self.get(memory_id))
            check_current(old, self._user.ledger(old.slots), self._now)
            said = " ".join(dict.fromkeys(each.quote for each in new.statements))
            event = self._event(said, self._after(old), reader.speaker, **_like(old, sources[0]))
            claims = claims_by_hand(event, new.statements, sources, sets_dates=new.sets_dates)
            if old.pinned:
                pin = self._ruling("pin", [claims[0].id], claims[0].slots, "pinned by hand")
                rulings += [self._unpinning(old), pin]
            return self._assert(event, claims, rulings, asked)

    def settle(self, memory_id: str) -> Fact:
        with self._services.store.user_lock(self._scope):
            fact, [claim, *_] = self._fact(memory_id)
            if fact.status != "disputed":
                raise InvalidInputError(
                    f"Only a disputed fact can be settled; this is {fact.status}."
                )
            at = max(map(self._after, [fact, *map(self.get, fact.disputed_with)]))
            event = self._event(fact.text, at, self._reader(claim).speaker, **_like(fact, claim))
            again = claim.model_copy(update={"quote": fact.text, "context": claim.lineage})
            return self._assert(event, claims_by_hand(event, [again]))

    def pin(self, memory_id: str) -> list[Change]:
        with self._services.store.user_lock(self._scope):
            memory = self.get(memory_id)
            return self._decide(
                self._ruling("pin", _targets(memory), slots_of(memory), "pinned by hand")
            )

    def unpin(self, memory_id: str) -> list[Change]:
        with self._services.store.user_lock(self._scope):
            return self._decide(self._unpinning(self.get(memory_id)))

    def delete(self, memory_id: str, *, keep_passages: bool) -> list[Change]:
        with self._services.store.user_lock(self._scope):
            memory = self.get(memory_id)
            return self._decide(self._hiding(memory, "deleted by hand", keep_passages))

    def hide(self, claims: Sequence[Claim], passages: Sequence[str], *, reason: str) -> None:
        """As `delete`, for only these claims of their facts."""
        targets = [*(claim.id for claim in claims), *passages]
        slots = [*(slot for claim in claims for slot in claim.slots), *passages]
        with self._services.store.user_lock(self._scope):
            self._decide(self._ruling("delete", targets, slots, reason))

    def undo(self, change_id: str, *, keep_passages: bool) -> list[Change]:
        check_encodable(change_id=change_id)
        with self._services.store.user_lock(self._scope):
            for change in self._user.changes([change_id]):
                if not change.inputs:
                    raise InvalidInputError(
                        "This change only followed from others. Undo the change to its sources, or "
                        "delete the memory."
                    )
                claims = self._claims_behind(change)
                passages = [c.episode_id for c in claims if c.episode_id and not keep_passages]
                targets = [*change.inputs, *passages, *(claim.id for claim in claims)]
                slots = [*change.slots, *passages, *(slot for c in claims for slot in c.slots)]
                return self._decide(self._ruling("delete", targets, slots, f"undo of {change.id}"))
            raise NotFoundError("Change not found for this user.")

    def _claims_behind(self, change: Change) -> list[Claim]:
        """The claims that caused a change, or that were read from the passage that it created."""
        ledger, inputs = self._user.ledger(change.slots), set(change.inputs)
        turns = [m.sources[0] for m in ledger.memories if m.kind == "episode" and m.id in inputs]
        claims = (*ledger.claims, *self._user.claims_of_events(turns))
        return [claim for claim in claims if {claim.id, claim.episode_id} & inputs]

    def _hiding(self, memory: Memory, reason: str, keep_passages: bool = False) -> Edit:
        # Otherwise recall would go on serving the hidden fact in its speaker's own words.
        passages = memory.episode_ids if memory.kind == "fact" and not keep_passages else ()
        targets, slots = [*_targets(memory), *passages], [*slots_of(memory), *passages]
        return self._ruling("delete", targets, slots, reason)

    def _unpinning(self, memory: Memory) -> Edit:
        in_force = Rulings(self._user.ledger(slots_of(memory)).edits).in_force
        pins = [e.id for e in in_force if e.kind == "pin" and {*e.targets} & {*_targets(memory)}]
        return self._ruling("delete", pins, slots_of(memory), "unpinned by hand")

    def _ruling(
        self,
        kind: Literal["delete", "pin"],
        targets: Iterable[str],
        slots: Iterable[str],
        reason: str,
    ) -> Edit:
        occasion = self._user.user_state().version
        return edit(kind, targets, slots, at=self._now, reason=reason, occasion=occasion)

    def _decide(self, ruling: Edit) -> list[Change]:
        with self._drafting([ruling]) as draft:
            if not has_effect(ruling, draft):
                return []
            draft.add(edits=[ruling])
            return self._commit(draft)

    def _assert(
        self,
        event: LoggedEvent,
        claims: Sequence[Claim],
        rulings: Sequence[Edit] = (),
        asked: Amendment | None = None,
    ) -> Fact:
        """Returns the first claim's fact."""
        withholder = self._services.declared.withholder(self._scope.tenant)
        if withholder and (
            withholder.text(event.content) != event.content
            or any(withholder.bars(claim.predicate) for claim in claims)
        ):
            raise InvalidInputError("This is of a type that the tenant's schema never stores.")
        with self._drafting([*claims, *rulings]) as draft:
            draft.events.append(event)
            draft.add(claims=claims, edits=rulings)
            fact = next(fact for fact in draft.facts if claims[0].id in fact.claim_ids)
            if asked:
                check_dates(fact, asked)
            self._commit(draft)
        return fact

    @contextmanager
    def _drafting(self, records: Iterable[Claim | Edit]) -> Iterator[Draft]:
        slots = [slot for record in records for slot in record.slots]
        with self._services.store.user_lock(self._scope):
            summaries = [summary.id for summary in self._user.memories(kind="summary")]
            with self._services.drafting(self._scope, [*slots, *summaries]) as draft:
                yield draft

    def _commit(self, draft: Draft) -> list[Change]:
        withdraw_outdated_summaries(draft)
        if self._spare_pinned and any(memory.pinned for memory in altered(draft)):
            raise InvalidInputError(
                "This would change a memory that the user has pinned, which only they can do."
            )
        if self._spare_pinned and any(m.kind == "fact" and m.keyed for m in altered(draft)):
            raise InvalidInputError("The product set this fact, and only it can change that.")
        change_set = draft.change_set(self._now)
        self._services.commit(change_set)
        return list(change_set.records.changes)

    def _event(self, text: str, at: datetime, speaker: str | None, **fields: Any) -> LoggedEvent:
        return LoggedEvent(
            **self._scope.model_dump(),
            **fields,
            event_id=f"{BY_HAND}{uuid.uuid4().hex[:16]}",
            speaker=speaker,
            content=text,
            occurred_at=at,
            fingerprint=digest(text),
        )

    def _reader(self, about: Claim | None = None) -> Reader:
        """In a correction, "I" is whoever stated the fact."""
        user_id, speakers = self._scope.user_id, self._user.speakers()
        source = self._user.events([about.event_id]) if about else []
        return Reader(
            self._services.extractor_for(self._scope),
            self._now,
            user_id,
            speaker=source[0].speaker if source else usual_speaker(user_id, speakers),
            others=[name for name in speakers if name],
            topic=about.subject if about else None,
        )

    def _fact(self, memory_id: str) -> tuple[Fact, list[Claim]]:
        """The fact and its claims. The claim whose wording it has comes first."""
        fact = self.get(memory_id)
        if fact.kind != "fact":
            raise InvalidInputError(
                "Only facts can be changed: episodes and summaries follow what was said."
            )
        if fact.status == "deleted":
            raise InvalidInputError("This fact is deleted. Undo that first, or add a new one.")
        claims = [c for c in self._user.claims_of_events(fact.sources) if c.id in fact.claim_ids]
        claims.sort(key=lambda c: (c.key == fact.key, c.text == fact.text, c.said_at), reverse=True)
        return fact, claims

    def _after(self, memory: Memory) -> datetime:
        """A time after the memory's, even if its producer's clock runs a little ahead of ours."""
        if memory.misdated:
            return self._now
        return max(self._now, memory.last_confirmed + timedelta(microseconds=1))


def _like(fact: Fact, claim: Claim) -> dict[str, object]:
    """The fields by which a filter that found a fact also finds the event that corrects it."""
    place = claim.model_dump(include={"agent_id", "session_id", "project"})
    return place | {"amends": fact.sources}


def _checked_text(text: object) -> str:
    content = scrub_text(text).strip() if isinstance(text, str) else ""
    if not 0 < len(content) <= MAX_FACT_CHARS:
        raise InvalidInputError(f"A fact's text has 1 to {MAX_FACT_CHARS:,} characters.")
    return content


def _checked(asked: Amendment) -> Amendment:
    if asked == Amendment():
        raise InvalidInputError("Give a text, a part to change, or never_true.")
    texts = asked.model_dump(include={"text", "subject", "predicate", "object"}, exclude_none=True)
    return asked.model_copy(update={name: _checked_text(text) for name, text in texts.items()})


def _targets(memory: Memory) -> tuple[str, ...]:
    return memory.claim_ids if memory.kind == "fact" else (memory.id,)
