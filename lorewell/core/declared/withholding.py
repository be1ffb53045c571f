"""Takes out of texts, events and records whatever a tenant has declared is never stored."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from lorewell.core.declared.finder import TOUCHED, TypeFinder
from lorewell.core.ingest.claims import keyed_claims
from lorewell.core.ingest.conversation import Neighbours, neighbours, places_of, serial
from lorewell.core.ingest.dead_letters import headed, labels_in
from lorewell.core.ingest.episodes import captions, episodes_of, passages
from lorewell.core.language.text import sentences
from lorewell.core.lifecycle.revision import without_events
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.fact_types import WITHHELD, Schema
from lorewell.schemas.memory.ledger import Claim, Edit
from lorewell.schemas.memory.memories import Episode, Memory
from lorewell.schemas.memory.storage import DeadLetter, Records

_GOING_ON = TOUCHED - 1
"""The bar for what follows a withheld sentence, which often goes on about the same."""
_FREE_TEXT = ("content", "attachments", "metadata", "value")


class Withholder:
    """It remembers its verdicts on sentences, so keep one only for one piece of work.

    `quotes` are words that an LLM has found to be of such a type.
    """

    def __init__(self, schema: Schema, finder: TypeFinder, quotes: Collection[str] = ()) -> None:
        self._schema, self._quotes = schema, [it for each in quotes for it in sentences(each)]
        self._is_barred = cache(finder.is_barred)

    def bars(self, name: object) -> bool:
        """Whether a key or a predicate names a type that is never stored."""
        declared = self._schema.named(name) if isinstance(name, str) else None
        return declared is not None and declared.never_stored

    def text(self, text: str, before: str = "") -> str:
        """Whole sentences go, as the words around a value tell of it. `before` is the last turn."""
        kept, done = [], 0
        follows, answers = WITHHELD in before, before.endswith(f"{WITHHELD}?")
        for sentence in (piece for each in sentences(text) for piece in passages(each)):
            start = text.index(sentence, done)
            is_out = (
                sentence.rstrip(".?") == WITHHELD
                or answers
                or any(quote in sentence for quote in self._quotes)
                or self._is_barred(sentence, _GOING_ON if follows else TOUCHED)
            )
            mark = "?" if sentence.endswith(("?", "？")) else "."
            kept += [text[done:start], WITHHELD + mark if is_out else sentence]
            done, follows, answers = start + len(sentence), is_out or WITHHELD in before, False
        return "".join([*kept, text[done:]])

    def events(
        self, events: Sequence[LoggedEvent], earlier: Iterable[LoggedEvent] = ()
    ) -> list[LoggedEvent]:
        """Each is read after the turn that it replies to, which may be one of `earlier`."""
        known = {each.event_id: each for each in (*earlier, *events)}
        near = neighbours(places_of(known.values()))
        for event in sorted(events, key=lambda e: (e.occurred_at, serial(e.event_id), e.event_id)):
            asked = near.get(event.event_id, Neighbours()).replies_to
            known[event.event_id] = self._event(event, known[asked].content if asked else "")
        return [known[event.event_id] for event in events]

    def letter(self, letter: DeadLetter) -> DeadLetter:
        if letter.stage != "ingest":
            return letter
        row = None
        with suppress(ValueError, RecursionError):
            row = json.loads(letter.raw)
        if isinstance(row, dict):
            kept = row | {name: self._data(row[name]) for name in _FREE_TEXT if name in row}
            kept |= {"value": WITHHELD} if self.bars(row.get("key")) else {}
            raw = letter.raw if kept == row else json.dumps(kept)
        elif (raw := self.text(letter.raw)) != letter.raw:
            raw = headed(raw, labels_in(letter.raw))  # An erasure finds it by these.
        return letter.model_copy(update={"raw": raw})

    def records(self, records: Records, among: Collection[str] | None = None) -> Records:
        """A user's records without it, and without what was made of it. Call `rederived` next.

        Only the events with the ids `among` are read, if those are given.
        """
        read = [e for e in records.events if among is None or e.event_id in among]
        pairs = zip(read, self.events(read, records.events), strict=True)
        changed = {new.event_id: new for old, new in pairs if new != old}
        left = _with_rewritten(records, changed) if changed else records
        logged = {event.event_id for event in records.events}

        def is_barred(claim: Claim) -> bool:
            """Of an expired event, only its claims are left to judge by."""
            is_alone = among is None and claim.event_id not in logged
            return self.bars(claim.predicate) or (is_alone and self.text(claim.text) != claim.text)

        return left.model_copy(
            update={
                "claims": tuple(claim for claim in left.claims if not is_barred(claim)),
                "recalls": tuple(
                    each.model_copy(update={"query": self.text(each.query)})
                    for each in left.recalls
                ),
                "dead_letters": tuple(map(self.letter, left.dead_letters)),
            }
        )

    def _event(self, event: LoggedEvent, before: str) -> LoggedEvent:
        parts = {
            "content": self.text(event.content, before),
            "attachments": tuple(
                each.model_copy(update=self._data(dict(each))) for each in event.attachments
            ),
            "metadata": self._data(event.metadata),
            "value": WITHHELD if self.bars(event.key) else self._data(event.value),
        }
        return event.model_copy(update=parts)

    def _data(self, value: Any) -> Any:
        """A lone word is more likely an id or a tag than a statement, and goes only by its name."""
        if isinstance(value, Mapping):
            return {k: WITHHELD if v and self.bars(k) else self._data(v) for k, v in value.items()}
        if isinstance(value, list):
            return [*map(self._data, value)]
        return self.text(value) if isinstance(value, str) and " " in value else value


def _with_rewritten(records: Records, changed: Mapping[str, LoggedEvent]) -> Records:
    """Erases these events, and puts back what is left of each."""
    left = without_events(records, changed)
    episodes = {name: episodes_of(event) for name, event in changed.items()}
    keyed = (claim for event in changed.values() for claim in keyed_claims(event))

    def rehomed(claim: Claim) -> Claim:
        homes = (each.id for each in episodes[claim.event_id] if claim.quote[:40] in each.text)
        return claim.model_copy(update={"episode_id": next(homes, None)})

    claims = (
        rehomed(claim)
        for claim in records.claims
        if (event := changed.get(claim.event_id))
        and claim.quote
        and claim.quote in " ".join([event.content, *captions(event.attachments)])
        and changed.keys().isdisjoint(claim.context)
    )
    # A summary is known to be current by its passages' ids, and those have not changed.
    current = (
        memory
        for memory in left.memories
        if memory.kind != "summary" or changed.keys().isdisjoint(memory.sources)
    )
    return left.model_copy(
        update={
            "events": (*left.events, *changed.values()),
            "claims": (*left.claims, *claims, *keyed),
            "edits": tuple(_still_hiding(left.edits, records.memories, episodes)),
            "memories": (*current, *(each for own in episodes.values() for each in own)),
            "jobs": (*left.jobs, *(job for job in records.jobs if job.id in changed)),
        }
    )


def _still_hiding(
    edits: Iterable[Edit], old: Iterable[Memory], new: Mapping[str, Sequence[Episode]]
) -> Iterator[Edit]:
    """A shorter text is cut anew, so a deleted passage's words may now be in any of its turn's."""
    turns = {it.id: it.sources[0] for it in old if it.kind == "episode" and it.sources[0] in new}
    for edit in edits:
        hidden = (turns[it] for it in edit.targets if edit.kind == "delete" and it in turns)
        added = sorted({each.id for turn in hidden for each in new[turn]} - {*edit.targets})
        wider = {"targets": (*edit.targets, *added), "slots": (*edit.slots, *added)}
        yield edit.model_copy(update=wider)
