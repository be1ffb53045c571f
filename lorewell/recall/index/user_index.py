"""One user's search index in RAM: a row for each memory, with its vector, terms and columns."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

import numpy as np

from lorewell.core.extraction.timing import has_assumed_end
from lorewell.core.ingest.conversation import serial
from lorewell.core.memory.mentions import Bearing, Matter
from lorewell.infra.embeddings.vector_index import VectorIndex
from lorewell.recall.index.keywords import KeywordIndex
from lorewell.recall.index.layout import COLUMNS, Layout
from lorewell.recall.index.probes import PROBES, UNPROBED
from lorewell.recall.index.search_entries import POSTING, code, phrase_terms, postings
from lorewell.recall.index.traits import TRAITS
from lorewell.recall.ranking.models import Models, models_for
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.memory.memories import Fact, Memory, Usage
from lorewell.schemas.memory.storage import Delta, Labels, SearchEntry, UserState
from lorewell.schemas.memory.tracking import Span
from lorewell.schemas.ports import Mask, Scores, Vectors
from lorewell.schemas.recall.where import Condition

_BYTES_PER_MEMORY = 2_500
_BYTES_PER_EVENT = 300
_ASKED_FOR_AS = {
    "lives_in": "live home address city town",
    "works_at": "work job employer company",
    "works_as": "work job profession occupation",
    "studies_at": "study school university",
    "allergic_to": "allergic allergy",
}


class UserIndex:
    """Append-only: a changed memory gets a new row, and its old row is marked as not present."""

    def __init__(self, user_state: UserState, models: Models | None = None) -> None:
        self.user_state = user_state
        self.models = models or models_for(
            user_state.encoder.identity if user_state.encoder else None
        )
        self.links: dict[int, list[tuple[int, float]]] = {}
        """For each row that was scored as a change: the earlier rows, with their chances."""
        self.later: dict[int, list[tuple[int, float]]] | None = None
        """`links` inverted, keyed by the earlier row. A write clears it."""
        self.keyed_rows: list[int] = []
        self.rows_by_predicate: defaultdict[str, list[int]] = defaultdict(list)
        """Of the facts that are not keyed."""
        self.bearings: dict[tuple[Matter, int, int, Bearing], Bearing] = {}
        """What each row was found to say of a key, given its question's row and a hint."""
        self.width = user_state.encoder.width if user_state.encoder else 1
        self.memories: list[Memory] = []
        self.row_of: dict[str, int] = {}
        self.labels: dict[str, Labels] = {}
        """By the event's id."""
        self.filtered: dict[tuple[Condition, ...], Mask] = {}
        """The rows that passed the latest `where`, for a recall's next step. A write clears it."""
        self.usage: dict[str, Usage] = {}
        self.procedures: Sequence[Procedure] = ()
        self.task_vectors: dict[str, Vectors] = {}
        """Cached vectors of the tasks that lessons were learnt on, by the task's text."""
        self.phrase_vectors: dict[str, Vectors] = {}
        """Cached vectors of list items and of the topics of amounts."""
        self.history: object = None
        """The amounts, lists and documents that were last worked out. A write clears it."""
        self.added_spans: dict[str, tuple[Span, ...]] = {}
        """Cached spans of the facts that were added by hand, by their text."""
        self.columns = np.empty(0, COLUMNS)
        self.vectors = VectorIndex(self.width)
        self.keywords = KeywordIndex()
        self.word_bits: list[bytes] = []
        self.speakers: dict[str, int] = {}
        self.projects: dict[str | None, int] = {None: 0}
        self.periods = np.empty((0, 3), np.intp)
        """For each date that a passage mentions: its row, and the date's first and last day."""
        self.size = _BYTES_PER_MEMORY
        """The estimated size in RAM, in bytes."""
        self._stated = np.empty((0, 2), np.int64)
        self._deleted: dict[str, tuple[int, float]] = {}
        self._tagged: defaultdict[tuple[str, str], list[int]] = defaultdict(list)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.columns, self._stated, [*self._deleted.values()])

    @property
    def zone(self) -> tzinfo:
        """The time zone of the user's latest turn, in which recalled lines are dated too."""
        column = self.layout.column
        rows = np.flatnonzero(column["present"] & column["by_person"])
        if not len(rows):
            return UTC
        return self.memories[rows[column["said"][rows].argmax()]].last_confirmed.tzinfo or UTC

    @property
    def is_cluttered(self) -> bool:
        return len(self.memories) > 2 * len(self.row_of) + 100

    def get(self, memory_id: str | None) -> Memory | None:
        row = self.row_of.get(memory_id or "")
        return None if row is None else self.memories[row]

    def successors(self, row: int) -> list[int]:
        """The rows of the fact that superseded this one, of its successor, and so on."""
        rows, memory = {row: None}, self.memories[row]
        while isinstance(memory, Fact):
            later = self.row_of.get(memory.superseded_by or "", row)
            if later in rows:
                break
            rows[later], memory = None, self.memories[later]
        return [*rows][1:]

    def term_codes(self, memory_id: str) -> set[int]:
        return self.keywords.codes_in(self.row_of[memory_id])

    def apply(self, delta: Delta) -> None:
        self.user_state = delta.user_state
        self.usage |= {usage.memory_id: usage for usage in delta.usage}
        self.labels |= delta.labels
        self.filtered, self.history = {}, None
        self.size += sum(_BYTES_PER_EVENT + len(it.metadata or "") for it in delta.labels.values())
        if delta.procedures is not None:
            self.procedures, self.task_vectors = delta.procedures, {}
        outdated = {*delta.removed, *(memory.id for memory in delta.memories)} & self.row_of.keys()
        dropped = [self.row_of.pop(each) for each in outdated]
        self.columns["present"][dropped] = False
        for memory in (each for each in delta.memories if each.kind == "episode"):
            self._deleted.pop(memory.id, None)
            if memory.status == "deleted":
                self._deleted[memory.id] = _session(memory), _said_at(memory)
        first_new = len(self.memories)
        self._append(
            [
                (memory, entry)
                for memory, entry in zip(delta.memories, delta.keys, strict=True)
                if entry and memory.status != "deleted"
            ]
        )
        self.__dict__.pop("layout", None)
        self._unlink([*dropped, *range(first_new, len(self.memories))])

    def tagged(self, tag: str, name: str) -> Mask:
        """The rows of one "agent" or "session"."""
        rows = np.zeros(len(self.memories), bool)
        rows[self._tagged.get((tag, name), [])] = True
        return rows

    def _unlink(self, touched: list[int]) -> None:
        """Drops the links from the earliest touched row on: they depend on all earlier turns."""
        said = self.columns["said"]
        since = min((said[row] for row in touched if self._may_be_linked(row)), default=math.inf)
        self.links = {row: each for row, each in self.links.items() if said[row] < since}
        self.later = None

    def _may_be_linked(self, row: int) -> bool:
        memory = self.memories[row]
        if memory.kind == "fact":
            return self.row_of.keys().isdisjoint(memory.episode_ids)
        return memory.kind == "episode"

    def _probed(self, added: Sequence[tuple[Memory, SearchEntry]]) -> Scores:
        """Runs the probes. Of the assistant's text, only questions can be about the user."""
        wanted = [at for at, (memory, entry) in enumerate(added) if _tells_of_user(memory, entry)]
        odds = np.full((len(added), len(PROBES)), UNPROBED)
        texts, entries = [added[at][0].text for at in wanted], [added[at][1] for at in wanted]
        odds[wanted] = self.models.probes.log_odds(texts, entries)
        return odds

    def _append(self, added: Sequence[tuple[Memory, SearchEntry]]) -> None:
        records, periods, stated = [], [], []
        probed = self._probed(added).tolist()
        for row, (memory, entry) in enumerate(added, start=len(self.memories)):
            self.row_of[memory.id] = row
            records.append(self._record(memory, entry, probed[row - len(self.memories)]))
            for name in memory.agent_ids:
                self._tagged["agent", name].append(row)
            for name in memory.session_ids:
                self._tagged["session", name].append(row)
            if memory.kind == "episode":
                periods += [(row, p.first.toordinal(), p.last.toordinal()) for p in memory.dates]
            elif memory.kind == "fact":
                stated += [(row, _number(episode_id)) for episode_id in memory.episode_ids]
                alike = (
                    self.keyed_rows if memory.keyed else self.rows_by_predicate[memory.predicate]
                )
                alike.append(row)
            self.size += _BYTES_PER_MEMORY + len(memory.text) + len(entry.vector) + len(entry.words)
        self.memories += [memory for memory, _ in added]
        self.word_bits += [entry.words for _, entry in added]
        self.vectors.append(b"".join(entry.vector for _, entry in added))
        self.keywords.append([_postings(memory, entry) for memory, entry in added])
        self.columns = np.concatenate([self.columns, np.array(records, COLUMNS)])
        self.periods = np.concatenate([self.periods, np.array(periods, np.intp).reshape(-1, 3)])
        self._stated = np.concatenate([self._stated, np.array(stated, np.int64).reshape(-1, 2)])

    def _record(
        self, memory: Memory, entry: SearchEntry, probed: Sequence[float]
    ) -> tuple[object, ...]:
        """A memory's column values, in the order of `COLUMNS`."""
        event = memory.sources[-1]
        said = memory.last_confirmed
        common = (
            True,
            _number(memory.id),
            memory.kind == "episode",
            memory.kind == "fact",
            entry.traits,
            memory.importance,
            _said_at(memory),
            memory.misdated,
            said.toordinal(),
            code(event),
            serial(event),
            _session(memory),
            self.projects.setdefault(memory.project, len(self.projects)),
            *probed,
            len(memory.text.encode()),
        )
        if memory.kind == "episode":
            speaker = self.speakers.setdefault(memory.speaker or "", len(self.speakers))
            voice = (memory.role in _TELLING, memory.role == "user", speaker)
            spans = -(memory.role == "user") if memory.spans is None else len(memory.spans)
            return (*common, memory.position, *voice, memory.after_gap, spans, *_NO_VALIDITY)
        if memory.kind == "summary":
            return (*common, 0, True, False, -1, False, 0, *_NO_VALIDITY)
        speaker = self.speakers.get(memory.subject, -1)
        # "I used to smoke" is history from the start, yet the passage that says so stays true.
        said_to_be_over = memory.status == "superseded" and memory.superseded_by is None
        validity = (
            memory.status in ("active", "disputed"),
            memory.valid_from.timestamp(),
            min(_instant(memory.valid_to), _instant(memory.archived_at)),
            math.inf if said_to_be_over or has_assumed_end(memory) else _instant(memory.valid_to),
        )
        return (*common, 0, True, False, speaker, False, 0, *validity)


_TELLING = ("user", "system", "developer")
"""A business event that the product has had remembered tells of the user, as their turns do."""
_ALL_YEARS = timedelta(days=366 * 1_100)
_NO_VALIDITY = (False, math.inf, math.inf, math.inf)


def _tells_of_user(memory: Memory, entry: SearchEntry) -> bool:
    if memory.kind == "episode" and memory.role not in _TELLING:
        return bool(entry.traits >> TRAITS.index("asks") & 1)
    return memory.kind != "summary"


def _session(memory: Memory) -> int:
    project = memory.project or ""
    if memory.session_ids:
        return code(project + memory.session_ids[-1])
    return -code(project) if project else 0


def _said_at(memory: Memory) -> float:
    """Its place in time. What a wrong clock dated is moved back, before any year an event has."""
    return memory.last_confirmed.timestamp() - memory.misdated * _ALL_YEARS.total_seconds()


def _instant(moment: datetime | None) -> float:
    return moment.timestamp() if moment else math.inf


def _number(memory_id: str) -> int:
    return int(memory_id[:15], 16)


def _postings(memory: Memory, entry: SearchEntry) -> bytes:
    """A memory's terms. A fact adds its predicate's, so "where do I live" finds a move."""
    if memory.kind != "fact":
        return entry.terms
    held = np.frombuffer(entry.terms, POSTING)["code"].tolist()
    implied = phrase_terms(_ASKED_FOR_AS.get(memory.predicate, memory.predicate.replace("_", " ")))
    return entry.terms + postings(term for term in implied if code(term) not in held)
