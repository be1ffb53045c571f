"""Which of a user's memories are notes, and the payload of each.

A note is a current fact, a message that was added as it is, or a turn that says what no fact
does. The last kind keeps whatever the extractor missed within reach.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from datetime import UTC, datetime
from itertools import product
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

from lorewell.core.language.text import sentences, terms
from lorewell.core.memory.filtering import Filter
from lorewell.recall.index.layout import Layout
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.notes.filters import Test
from lorewell.recall.notes.ids import Version, is_stand_in, version_of
from lorewell.recall.retrieval.intent import needs_memory
from lorewell.schemas.api.notes import EXPIRY, IDENTITY_FIELDS, Payload
from lorewell.schemas.base import digest
from lorewell.schemas.memory.memories import Episode, Fact

_REWORDING_TERMS = 1
"""A turn may have this many terms that its facts lack, and still say no more than they do."""


class Entry(NamedTuple):
    """A note, before its whole text is read."""

    name: str
    memory: Fact | Episode
    """Of a message that was added as it is, the first passage."""
    payload: Payload
    version: Version | None = None


class Notes:
    """A snapshot of an index, which can be used once that is closed."""

    _made: ClassVar[WeakKeyDictionary[Layout, "Notes"]] = WeakKeyDictionary()
    """An index drops its layout at each write, and so its snapshot lasts just as long."""

    @classmethod
    def of(cls, index: UserIndex, now: datetime) -> "Notes":
        if index.layout not in cls._made:
            cls._made[index.layout] = cls(index, now)
        notes = copy(cls._made[index.layout])
        notes._now = now
        return notes

    def __init__(self, index: UserIndex, now: datetime) -> None:
        self.scope, self._now = index.user_state.scope, now
        self._labels = dict(index.labels)
        self._memories: dict[str, Fact | Episode] = {}
        self._first_passages: dict[str, Episode] = {}
        self._facts_of: defaultdict[str, list[Fact]] = defaultdict(list)
        self._after_gaps: set[str] = set()
        self._copies: defaultdict[object, list[Episode]] = defaultdict(list)
        for row in index.row_of.values():
            if (memory := index.memories[row]).kind == "summary":
                continue
            self._memories[memory.id] = memory
            if memory.kind == "fact":
                for passage in memory.episode_ids:
                    self._facts_of[passage].append(memory)
            else:
                self._first_passages.setdefault(memory.sources[0], memory)
                if not version_of(memory.sources[0]):
                    self._copies[_words_and_place(memory)].append(memory)
                if memory.role == "assistant" and index.layout.after_gap[row]:
                    self._after_gaps.add(memory.sources[0])
        self.versions: dict[str, list[Version]] = {}
        """By a note's name, the oldest first. Those that are deleted or replaced are here too."""
        for version in sorted(filter(None, map(version_of, self._labels))):
            self.versions.setdefault(version.name, []).append(version)

    @property
    def may_expire(self) -> bool:
        return any(EXPIRY in (each.metadata or "") for each in self._labels.values())

    def passing(self, wanted: Test) -> frozenset[str]:
        """The ids of the memories, notes or not, that come from an event which passes."""
        return frozenset(
            memory.id
            for memory in self._memories.values()
            if any(map(wanted, self._payloads(memory, memory.sources)))
        )

    def listed(self, wanted: Test) -> Iterator[Entry]:
        """The notes, the oldest first, less the turns that only a search should bring up."""
        return self._entries_among(list(self._memories.values()), wanted)

    def made_by(self, event_ids: list[str], wanted: Test) -> Iterator[Entry]:
        """Those that `listed` has gained through these events."""
        new = set(event_ids)
        touched = [each for each in self._memories.values() if not new.isdisjoint(each.sources)]
        for entry in self._entries_among(touched, wanted):
            earlier = tuple(it for it in entry.memory.sources if not (it in new or version_of(it)))
            if not any(map(wanted, self._payloads(entry.memory, earlier))):
                yield entry

    def found_through(self, memory_id: str, wanted: Test) -> list[Entry]:
        """The notes that stand for a memory which a recall found."""
        if (memory := self._memories.get(memory_id)) is None:
            return []
        related: list[Fact | Episode] = [*self._facts_of.get(memory_id, ()), memory]
        if memory.kind == "fact":
            messages = filter(version_of, memory.sources)
            related += filter(None, map(self._first_passages.get, messages))
        return [entry for each in related if (entry := self._entry(each, wanted))]

    def named(self, name: str) -> Entry | None:
        memory: Fact | Episode | None
        if name in self.versions:
            memory = self._first_passages.get(self.versions[name][-1].event_id)
        else:
            memory = self._memories.get(self.origin_of(name))
        entry = self._entry(memory, lambda _: True) if memory else None
        return entry if entry and entry.name == name else None

    def copies_of(self, passage: Episode) -> list[Episode]:
        """It and its repeats, which are one note. A program may add all its history each turn."""
        return self._copies.get(_words_and_place(passage), [])

    def origin_of(self, name: str) -> str:
        """The id of the fact or passage that a note began as, if it began as one."""
        earlier = next((old for old in self.versions if digest(old) == name), None)
        return self.origin_of(earlier) if earlier else name

    def _entries_among(self, memories: list[Fact | Episode], wanted: Test) -> Iterator[Entry]:
        memories.sort(key=_order)
        entries = (self._entry(each, wanted) for each in memories if self._is_listed(each))
        return (entry for entry in entries if entry and not self._is_repeat(entry, wanted))

    def _is_repeat(self, entry: Entry, wanted: Test) -> bool:
        if entry.memory.kind == "fact" or entry.version:
            return False
        copies = self.copies_of(entry.memory)
        earlier = (each for each in copies if _order(each) < _order(entry.memory))
        return any(self._is_listed(each) and self._entry(each, wanted) for each in earlier)

    def _is_listed(self, memory: Fact | Episode) -> bool:
        if memory.kind == "fact":
            return True
        if version_of(memory.sources[0]):
            return memory is self._first_passages[memory.sources[0]]
        if memory.role != "user" or self._stating(memory):
            return False
        tells = any(not sentence.endswith(("?", "？")) for sentence in sentences(memory.text))
        return tells and needs_memory(memory.text)

    def _entry(self, memory: Fact | Episode, wanted: Test) -> Entry | None:
        sources, name, version = memory.sources, self._name_of(memory.id), None
        if memory.kind == "fact":
            # A message that was added as it is stands for its own facts.
            sources = tuple(each for each in sources if not version_of(each))
            is_note = memory.is_live(self._now)
        elif version := version_of(sources[0]):
            name, is_note = version.name, version == self.versions[version.name][-1]
            memory = self._first_passages[sources[0]]
        else:
            # The reply to a turn that was deleted or erased may well repeat it.
            is_note = sources[0] not in self._after_gaps and self._says_more(memory)
        payloads = list(filter(wanted, self._payloads(memory, sources))) if is_note else []
        return Entry(name, memory, _merged(payloads), version) if payloads else None

    def _name_of(self, memory_id: str) -> str:
        """An update takes the name over, so a fact that is said again later needs another."""
        return self._name_of(digest(memory_id)) if memory_id in self.versions else memory_id

    def _stating(self, passage: Episode) -> list[Fact]:
        """Its facts, less those that have faded: the passage takes their place."""
        facts = self._facts_of.get(passage.id, ())
        return [fact for fact in facts if fact.is_live(self._now) or fact.status == "superseded"]

    def _says_more(self, passage: Episode) -> bool:
        """An ending may be misread, so a fact speaks for it only if it or a successor holds."""
        facts = self._stating(passage)
        spare = set(terms(passage.text)).difference(*(terms(fact.text) for fact in facts))
        return not (facts and all(map(self._is_sure, facts))) or len(spare) > _REWORDING_TERMS

    def _is_sure(self, fact: Fact) -> bool:
        latest, seen = fact, {fact.id}
        while isinstance(later := self._memories.get(latest.superseded_by or ""), Fact):
            if later.id in seen:
                break
            latest = later
            seen.add(later.id)
        return latest.is_live(self._now) and latest.predicate == fact.predicate

    def _payloads(self, memory: Fact | Episode, sources: tuple[str, ...]) -> Iterator[Payload]:
        """One for each of the events, the latest first. A fact may have been said in several."""
        user_id = None if is_stand_in(self.scope.user_id) else self.scope.user_id
        times = {"created_at": iso(memory.first_seen), "updated_at": iso(memory.last_confirmed)}
        for source in reversed(sources):
            said = self._first_passages.get(source, memory)
            metadata = self._metadata(memory, source)
            for agent, run in product(said.agent_ids or [None], said.session_ids or [None]):
                ids = {"user_id": user_id, "agent_id": agent, "run_id": run}
                own = ids | self._voice(memory)
                yield {**times, **metadata, **{k: v for k, v in own.items() if v is not None}}

    def _metadata(self, memory: Fact | Episode, source: str) -> Payload:
        labels = self._labels.get(source)
        if labels and labels.amends:
            metadata = Filter((), self._labels).metadata_of(memory)
        else:
            metadata = json.loads((labels and labels.metadata) or "{}")
        return {name: value for name, value in metadata.items() if name not in IDENTITY_FIELDS}

    def _voice(self, memory: Fact | Episode) -> dict[str, str | None]:
        """The text, and whose it is."""
        version = version_of(memory.sources[0])
        if memory.kind == "fact" or (version and self.versions[version.name][0].number):
            return {"data": memory.text, "attributed_to": getattr(memory, "role", "user")}
        if version:
            return {"data": memory.text, "role": memory.role, "actor_id": memory.speaker}
        # Programs paste the text alone into a prompt, where it would pass for the user's words.
        is_own = memory.role == "user" and not memory.speaker
        text = memory.text if is_own else f"{memory.said_by}: {memory.text}"
        return {"data": text, "attributed_to": memory.role}


def _order(memory: Fact | Episode) -> tuple[datetime, str]:
    return memory.first_seen, memory.id


def _words_and_place(passage: Episode) -> object:
    place = passage.project, passage.agent_ids, passage.session_ids
    return passage.text, passage.role, passage.speaker, place


def _merged(payloads: list[Payload]) -> Payload:
    """The latest, which comes first, with the metadata that only earlier ones have."""
    earlier = {name: value for each in reversed(payloads) for name, value in each.items()}
    return {k: v for k, v in earlier.items() if k not in (EXPIRY, *IDENTITY_FIELDS)} | payloads[0]


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()
