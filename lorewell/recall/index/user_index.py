"""One user's memories in RAM, as rows that every search shares."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import cached_property

import numpy as np

from lorewell.core.language.text import terms
from lorewell.infra.embeddings.vector_index import VectorIndex
from lorewell.recall.index.keywords import KeywordIndex
from lorewell.recall.index.layout import COLUMNS, Layout
from lorewell.recall.index.probes import PROBES, UNPROBED
from lorewell.recall.index.search_entries import POSTING, code, phrase_terms, postings
from lorewell.recall.index.traits import TRAITS
from lorewell.recall.ranking.models import Models, models_for
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.memory.memories import Fact, Memory, Usage
from lorewell.schemas.memory.storage import Delta, SearchEntry, UserState
from lorewell.schemas.ports import Mask, Scores, Vectors
from lorewell.schemas.recall.search import Query

_BYTES_PER_MEMORY = 2_500
_ASKED_FOR_AS = {
    "lives_in": "live home address city town",
    "works_at": "work job employer company",
    "works_as": "work job profession occupation",
    "studies_at": "study school university",
    "allergic_to": "allergic allergy",
}
_SERIAL = re.compile(r"(\d{1,15})\D*$")


class UserIndex:
    """Rows are only ever added. A changed memory gets a new one, and its old one is struck out."""

    def __init__(self, user_state: UserState, models: Models | None = None) -> None:
        self.user_state = user_state
        self.models = models or models_for(
            user_state.encoder.identity if user_state.encoder else None
        )
        self.links: dict[int, list[tuple[int, float]]] = {}
        """For each row that was weighed as a change: the earlier rows, with their chances."""
        self.later: dict[int, list[tuple[int, float]]] | None = None
        """The same by the earlier row, until the next write."""
        self.width = user_state.encoder.width if user_state.encoder else 1
        self.memories: list[Memory] = []
        self.row_of: dict[str, int] = {}
        self.usage: dict[str, Usage] = {}
        self.procedures: Sequence[Procedure] = ()
        self.task_vectors: dict[str, Vectors] = {}
        """Of the tasks that lessons were learnt on."""
        self.columns = np.empty(0, COLUMNS)
        self.vectors = VectorIndex(self.width)
        self.keywords = KeywordIndex()
        self.word_bits: list[bytes] = []
        self.speakers: dict[str, int] = {}
        self.periods = np.empty((0, 3), np.intp)
        """A row, and the first and last day of a date that it names."""
        self.size = _BYTES_PER_MEMORY
        """Roughly, in bytes."""
        self._links = np.empty((0, 2), np.int64)
        self._deleted: dict[str, tuple[int, float]] = {}
        self._tagged: defaultdict[tuple[str, str], list[int]] = defaultdict(list)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.columns, self._links, [*self._deleted.values()])

    @property
    def zone(self) -> tzinfo:
        """The offset of the user's latest turn, by which their lines are dated too."""
        column = self.layout.column
        rows = np.flatnonzero(column["present"] & column["is_episode"] & column["by_user"])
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
        """The facts that have taken this row's place, one after another."""
        rows, memory = {row: None}, self.memories[row]
        while isinstance(memory, Fact):
            later = self.row_of.get(memory.superseded_by or "", row)
            if later in rows:
                break
            rows[later], memory = None, self.memories[later]
        return [*rows][1:]

    def term_codes(self, memory_id: str) -> set[int]:
        return self.keywords.codes_in(self.row_of[memory_id])

    def facts_about(self, text: str, now: datetime, count: int) -> list[Fact]:
        """The live facts that share most with a text, and then the most important."""
        column = self.layout.column
        live = column["present"] & column["live"] & (column["holds_until"] > now.timestamp())
        codes = [code(term) for term in set(terms(text))]
        hits = self.keywords.find(codes, live)
        scores = hits.scores(codes, hits.rarity_of(codes))
        best = np.lexsort([column["id"], -column["importance"], -scores, ~live])[:count]
        return [fact for row in best[live[best]] if isinstance(fact := self.memories[row], Fact)]

    def take(self, delta: Delta) -> None:
        self.user_state = delta.user_state
        self.usage |= {usage.memory_id: usage for usage in delta.usage}
        if delta.procedures is not None:
            self.procedures, self.task_vectors = delta.procedures, {}
        outdated = {*delta.removed, *(memory.id for memory in delta.memories)} & self.row_of.keys()
        struck = [self.row_of.pop(each) for each in outdated]
        self.columns["present"][struck] = False
        for memory in (each for each in delta.memories if each.kind == "episode"):
            self._deleted.pop(memory.id, None)
            if memory.status == "deleted":
                self._deleted[memory.id] = _session(memory), memory.last_confirmed.timestamp()
        first_new = len(self.memories)
        self._append(
            [
                (memory, keys)
                for memory, keys in zip(delta.memories, delta.keys, strict=True)
                if keys and memory.status != "deleted"
            ]
        )
        self.__dict__.pop("layout", None)
        self._unlink([*struck, *range(first_new, len(self.memories))])

    def in_scope(self, query: Query) -> Mask:
        """The rows that pass the query's agent and session filters."""
        kept: Mask = self.columns["present"].copy()
        for tag, name in (("agent", query.agent_id), ("session", query.session_id)):
            if name is not None:
                tagged = np.zeros_like(kept)
                tagged[self._tagged.get((tag, name), [])] = True
                kept &= tagged
        return kept

    def _unlink(self, touched: list[int]) -> None:
        """A turn's links depend on all the turns before it."""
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
        """Most text is the assistant's, of which only the questions can tell of the user."""
        wanted = [at for at, (memory, keys) in enumerate(added) if _tells_of_user(memory, keys)]
        odds = np.full((len(added), len(PROBES)), UNPROBED)
        texts, keys = [added[at][0].text for at in wanted], [added[at][1] for at in wanted]
        odds[wanted] = self.models.probes.log_odds(texts, keys)
        return odds

    def _append(self, added: Sequence[tuple[Memory, SearchEntry]]) -> None:
        records, periods, links = [], [], []
        probed = self._probed(added).tolist()
        for row, (memory, keys) in enumerate(added, start=len(self.memories)):
            self.row_of[memory.id] = row
            records.append(self._record(memory, keys, probed[row - len(self.memories)]))
            for name in memory.agent_ids:
                self._tagged["agent", name].append(row)
            for name in memory.session_ids:
                self._tagged["session", name].append(row)
            if memory.kind == "episode":
                periods += [(row, p.first.toordinal(), p.last.toordinal()) for p in memory.dates]
            elif memory.kind == "fact":
                links += [(row, _number(episode_id)) for episode_id in memory.episode_ids]
            self.size += _BYTES_PER_MEMORY + len(memory.text) + len(keys.vector) + len(keys.words)
        self.memories += [memory for memory, _ in added]
        self.word_bits += [keys.words for _, keys in added]
        self.vectors.append(b"".join(keys.vector for _, keys in added))
        self.keywords.append([_postings(memory, keys) for memory, keys in added])
        self.columns = np.concatenate([self.columns, np.array(records, COLUMNS)])
        self.periods = np.concatenate([self.periods, np.array(periods, np.intp).reshape(-1, 3)])
        self._links = np.concatenate([self._links, np.array(links, np.int64).reshape(-1, 2)])

    def _record(
        self, memory: Memory, keys: SearchEntry, probed: Sequence[float]
    ) -> tuple[object, ...]:
        """In the order of `COLUMNS`."""
        event = memory.sources[-1]
        serial = _SERIAL.search(event)
        said = memory.last_confirmed
        common = (
            True,
            _number(memory.id),
            memory.kind == "episode",
            memory.kind == "fact",
            keys.traits,
            memory.importance,
            said.timestamp(),
            said.toordinal(),
            code(event),
            int(serial[1]) if serial else 0,
            _session(memory),
            *probed,
            len(memory.text.encode()),
        )
        if memory.kind == "episode":
            speaker = self.speakers.setdefault(memory.speaker or "", len(self.speakers))
            voice = (memory.role == "user", speaker)
            return (*common, memory.position, *voice, memory.after_gap, *_NO_VALIDITY)
        if memory.kind == "summary":
            return (*common, 0, True, -1, False, *_NO_VALIDITY)
        speaker = self.speakers.get(memory.subject, -1)
        # "I used to smoke" is history from the start, yet the passage that says so stays true.
        said_to_be_over = memory.status == "superseded" and memory.superseded_by is None
        validity = (
            memory.status in ("active", "disputed"),
            memory.valid_from.timestamp(),
            min(_instant(memory.valid_to), _instant(memory.archived_at)),
            math.inf if said_to_be_over else _instant(memory.valid_to),
        )
        return (*common, 0, True, speaker, False, *validity)


_NO_VALIDITY = (False, math.inf, math.inf, math.inf)


def _tells_of_user(memory: Memory, keys: SearchEntry) -> bool:
    if memory.kind == "episode" and memory.role != "user":
        return bool(keys.traits >> TRAITS.index("asks") & 1)
    return memory.kind != "summary"


def _session(memory: Memory) -> int:
    return code(memory.session_ids[-1]) if memory.session_ids else 0


def _instant(moment: datetime | None) -> float:
    return moment.timestamp() if moment else math.inf


def _number(memory_id: str) -> int:
    return int(memory_id[:15], 16)


def _postings(memory: Memory, keys: SearchEntry) -> bytes:
    """With a fact's predicate, which shows that "moved to Ghent" answers "where do I live"."""
    if memory.kind != "fact":
        return keys.terms
    held = np.frombuffer(keys.terms, POSTING)["code"].tolist()
    implied = phrase_terms(_ASKED_FOR_AS.get(memory.predicate, memory.predicate.replace("_", " ")))
    return keys.terms + postings(term for term in implied if code(term) not in held)
