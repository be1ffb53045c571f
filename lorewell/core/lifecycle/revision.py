"""Removes erased or expired events from a user's records, and derives the rest again."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from lorewell.core.flywheel.verdicts import references
from lorewell.core.language.text import terms
from lorewell.core.memory.changelog import changes_between
from lorewell.core.memory.draft import Draft
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.updates import linked
from lorewell.core.nightly import summaries
from lorewell.core.nightly.outlines import outlines
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.procedures import Wording
from lorewell.schemas.lifecycle.records import Stub
from lorewell.schemas.memory.ledger import Claim, Edit, Ledger
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.memory.storage import ChangeSet, Job, Records, UserState

_ID_FIELDS = {"events": "event_id", "stubs": "event_id", "usage": "memory_id"}


def without_events(records: Records, event_ids: Collection[str]) -> Records:
    """For erasure: removes the events and all that they said. Call `rederived` next."""
    erased = _claims_going(records, event_ids)
    # An edit by hand is logged as an event, which may repeat the words that its claim borrowed.
    event_ids = {*event_ids, *(claim.event_id for claim in erased if claim.origin == "hand")}
    ids = {claim.id for claim in erased}
    claims = [c for c in records.claims if c.id not in ids and c.event_id not in event_ids]
    lost = {claim.key for claim in records.claims} - {claim.key for claim in claims}
    going = [event for event in records.events if event.event_id in event_ids]
    said = " ".join(word for event in going for word in event.content.split())

    def stands(version: Wording) -> bool:
        # A task may be a recall's query, which cites no event.
        quotes = version.task and version.task.removesuffix(" …") in said
        return not (quotes or any(name in event_ids for name in version.evidence))

    procedures = (each.keeping(tuple(filter(stands, each.versions))) for each in records.procedures)
    left = _without_text(records, event_ids, _recalls_touching(records, going))
    # An LLM reads again the turns that it had read with the erased ones.
    unread = {
        c.event_id for c in records.claims if c.origin == "llm" and {*c.context} & {*event_ids}
    }
    unread &= {event.event_id for event in left.events} - {job.id for job in left.jobs}
    return left.model_copy(
        update={
            "memories": _with_gaps(left.memories, records.events, event_ids),
            "jobs": (*left.jobs, *(Job(id=name) for name in sorted(unread))),
            "procedures": tuple(filter(None, procedures)),
            "claims": tuple(linked([_not_replacing(claim, lost) for claim in claims])),
            "stubs": tuple(stub for stub in records.stubs if stub.event_id not in event_ids),
            # A query can be guessed from its digest. The flywheel counts again from what is left.
            "usage": tuple(each.model_copy(update={"votes": {}}) for each in records.usage),
        }
    )


def with_events_expired(records: Records, horizon: datetime) -> Records:
    """For retention: removes older events and their claims' quotes. Call `rederived` next."""
    stubs = {e.event_id: _stub_of(e) for e in records.events if e.occurred_at < horizon}
    unquoted = {"quote": "", "episode_id": None}
    claims = (
        claim.model_copy(update=unquoted) if claim.event_id in stubs else claim
        for claim in records.claims
        if claim.is_asserted or claim.event_id not in stubs
    )
    return _without_text(records, stubs, ()).model_copy(
        update={"claims": tuple(claims), "stubs": (*records.stubs, *stubs.values())}
    )


def rederived(
    user_state: UserState, before: Records, left: Records, now: datetime, *, rewrite: bool = True
) -> Records:
    """Brings edits, memories, history and usage in line with the claims and passages in `left`.

    Outdated summaries are written again by rule or, without `rewrite`, left to the nightly run.
    """
    gone = _names(before) - _names(left)
    edits = _edits_without(left.edits, gone)
    draft = Draft(user_state, Ledger(claims=left.claims, edits=edits, memories=left.memories))
    draft.add()
    if draft.summaries:
        _refresh_summaries(draft, now, rewrite)
    gone |= {each.id for each in before.edits} - {each.id for each in edits}
    gone |= {memory.id for memory in before.memories} - draft.memories.keys()
    staying = {memory.id: memory for memory in before.memories if memory.id not in gone}
    known = {claim.id for claim in before.claims}
    new_claims = [claim for claim in left.claims if claim.id not in known]
    changes = (
        *(each for each in left.changes if gone.isdisjoint([each.memory_id, *each.inputs])),
        *changes_between(staying, draft.memories, new_claims, (), user_state, now),
    )
    return left.model_copy(
        update={
            "edits": edits,
            "memories": tuple(draft.memories.values()),
            "changes": changes,
            "usage": tuple(each for each in left.usage if each.memory_id in draft.memories),
        }
    )


def difference(user_state: UserState, before: Records, after: Records) -> ChangeSet:
    """The change set from `before` to `after`. A changed row is removed and written again."""
    written, removed = {}, {}
    for table in Records.model_fields:
        old, new = (_by_id(table, getattr(records, table)) for records in (before, after))
        written[table] = tuple(row for name, row in new.items() if old.get(name) != row)
        removed[table] = tuple(name for name, row in old.items() if new.get(name) != row)
    return ChangeSet(user_state, Records(**written), removed=removed)


def _stub_of(event: LoggedEvent) -> Stub:
    kept = event.model_dump(include=set(Stub.model_fields))
    return Stub(**kept, metadata_keys=tuple(event.metadata))


def _by_id(table: str, rows: Iterable[Any]) -> dict[str, Any]:
    return {getattr(row, _ID_FIELDS.get(table, "id")): row for row in rows}


def _claims_going(records: Records, event_ids: Collection[str]) -> list[Claim]:
    """The claims that these events made, and those that borrowed their words."""
    going = [claim for claim in records.claims if any(e in event_ids for e in claim.lineage)]
    texts = {claim.text for claim in going}
    # A short answer borrows the wording of the claim that it confirms.
    going += [claim for claim in records.claims if claim.origin == "answer" and claim.text in texts]
    return [*going, *_unmarked_corrections(records, going)]


def _unmarked_corrections(records: Records, going: Sequence[Claim]) -> Iterator[Claim]:
    """Corrections stored with no `context`, which took someone's name from a claim that goes."""
    speakers = {word for e in records.events for word in terms(e.speaker or e.user_id)}
    keys = {claim.key for claim in going}
    for claim in sorted(records.claims, key=lambda claim: claim.said_at):
        is_unmarked = claim.origin in ("hand", "correction") and not claim.context
        if (
            is_unmarked
            and not keys.isdisjoint(claim.replaces)
            and set(terms(claim.subject)) - speakers - set(terms(claim.quote))
        ):
            keys.add(claim.key)
            yield claim


def _without_text(
    records: Records, event_ids: Collection[str], recalls: Collection[str]
) -> Records:
    belongs: dict[str, Callable[[Any], bool]] = {
        "events": lambda event: event.event_id in event_ids,
        "memories": lambda memory: memory.kind == "episode" and memory.sources[0] in event_ids,
        "jobs": lambda job: job.id in event_ids,
        "dead_letters": lambda letter: letter.stage == "llm" and letter.raw in event_ids,
        "recalls": lambda recall: recall.id in recalls,
        "examples": lambda row: row.recall_id in recalls or any(e in event_ids for e in row.events),
    }
    return records.model_copy(
        update={
            table: tuple(row for row in getattr(records, table) if not goes(row))
            for table, goes in belongs.items()
        }
    )


def _with_gaps(
    memories: Iterable[Memory], events: Iterable[LoggedEvent], erased: Collection[str]
) -> tuple[Memory, ...]:
    """Marks each turn after an erased one, so that it does not seem to answer an earlier turn."""
    turns = [event for event in events if event.kind == "message"]
    turns.sort(key=lambda event: (event.project or "", event.session_id or "", event.occurred_at))
    orphans = {
        turn.event_id
        for before, turn in pairwise(turns)
        if before.event_id in erased
        and (before.project, before.session_id) == (turn.project, turn.session_id)
    }
    return tuple(
        memory.model_copy(update={"after_gap": True})
        if memory.kind == "episode" and memory.sources[0] in orphans
        else memory
        for memory in memories
    )


def _recalls_touching(records: Records, going: Sequence[LoggedEvent]) -> set[str]:
    """The ids of the logged recalls to erase with these events.

    A query cites no event, so a recall is kept only if it is clearly about something else.
    """
    if not (going and records.recalls):
        return set()
    event_ids = {event.event_id for event in going}
    words = {term for event in going for term in terms(event.content)}
    memories = {m.id for m in records.memories if any(e in event_ids for e in m.sources)}
    staying = (event for event in records.events if event.event_id not in event_ids)
    needed = set[str]().union(*map(references, staying)).difference(*map(references, going))
    return {
        recall.id
        for recall in records.recalls
        if recall.id not in needed
        or not words.isdisjoint(terms(recall.query))
        or any(item.id in memories for item in recall.items)
    }


def _not_replacing(claim: Claim, keys: set[str]) -> Claim:
    return claim.model_copy(update={"replaces": tuple(k for k in claim.replaces if k not in keys)})


def _names(records: Records) -> set[str]:
    """Every id, key and slot by which an edit can refer to claims and passages."""
    passages = {memory.id for memory in records.memories if memory.kind == "episode"}
    return passages.union(*((claim.id, claim.key, claim.slot) for claim in records.claims))


def _edits_without(edits: Sequence[Edit], gone: set[str]) -> tuple[Edit, ...]:
    """A delete or a pin holds for the targets that stay. A merge or an archival needs them all."""
    kept, deleted = [], Rulings(edits).deleted
    for edit in edits:
        # A deleted fact must not come back in the words that it had before the LLM's.
        if not gone.isdisjoint(edit.by) and deleted.isdisjoint(edit.by):
            continue
        targets = tuple(target for target in edit.targets if target not in gone)
        if targets == edit.targets or (targets and edit.kind in ("delete", "pin")):
            slots = tuple(slot for slot in edit.slots if slot not in gone)
            kept.append(edit.model_copy(update={"targets": targets, "slots": slots}))
    # An undo is an edit of an edit, and goes with it.
    dropped = {edit.id for edit in edits} - {edit.id for edit in kept}
    return _edits_without(kept, dropped) if dropped else tuple(kept)


def _refresh_summaries(draft: Draft, now: datetime, rewrite: bool) -> None:
    existing, quotes = {summary.id: summary for summary in draft.summaries}, draft.quotes
    wanted = []
    for outline in outlines(draft.user_state.scope, draft.episodes, draft.facts, now):
        by_llm, by_rule = (summaries.basis(outline, quotes, writer) for writer in ("llm", None))
        if (old := existing.get(outline.id)) and old.basis in (by_llm, by_rule):
            wanted.append(old)
        elif rewrite and (new := summaries.extractive(outline, quotes, by_rule)):
            wanted.append(new)
    draft.withdraw(existing.values())
    draft.add(texts=wanted)
