"""What the pipeline reads from and writes to the store: user state, records and change sets."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.lifecycle.records import Stub, Tombstone
from lorewell.schemas.memory.ledger import Change, Claim, Edit
from lorewell.schemas.memory.memories import Memory, Usage
from lorewell.schemas.memory.saved_values import SavedValue
from lorewell.schemas.training.examples import Example

NO_SCOPE = ""
"""Stands in for the scope's key on rows with no known user."""


class EncoderStamp(Frozen):
    """Which encoder made a user's vectors."""

    name: str
    identity: str
    width: int

    def matches(self, other: "EncoderStamp") -> bool:
        return (self.identity, self.width) == (other.identity, other.width)


class UserState(Frozen):
    """The store's bookkeeping for one user: versions, due time and encoder."""

    scope: Scope
    version: int = 0
    """Rises by one with every change set."""
    epoch: int = 0
    """Versions restart after an erasure. The epoch tells the new versions from the old."""
    nightly_version: int = 0
    """The version that the last nightly run left."""
    reviewed_version: int = 0
    """The version up to which the LLM has reviewed the facts."""
    learnt_version: int = 0
    """The version at which the procedures, or the feedback on memories, last changed."""
    due_at: AwareDatetime | None = None
    """When the nightly run has work even if nothing changes, such as an expiry."""
    encoder: EncoderStamp | None = None


class Job(Frozen):
    """An event that waits for the LLM."""

    id: str
    tries: int = 0


class DeadLetter(Frozen):
    """A row that could not be ingested, or an event that the LLM kept failing on."""

    id: str
    stage: Literal["ingest", "llm"]
    source: str
    place: str
    cause: str
    raw: str
    """The row, with secrets masked. At the `llm` stage, the id of the stored event."""
    replayable: bool = True
    """False if `raw` is not the whole event. A replay then needs a corrected row."""
    scope: Scope | None = None
    at: AwareDatetime
    """When it first arrived. A replay dates an undated row by this."""
    position: int | None = None
    """The row's number in a history, such as a file. None if it was said live."""


class Records(Frozen):
    """Rows of one user. All of them together are that user's export."""

    events: tuple[LoggedEvent, ...] = ()
    stubs: tuple[Stub, ...] = ()
    claims: tuple[Claim, ...] = ()
    edits: tuple[Edit, ...] = ()
    memories: tuple[Memory, ...] = ()
    changes: tuple[Change, ...] = ()
    jobs: tuple[Job, ...] = ()
    dead_letters: tuple[DeadLetter, ...] = ()
    usage: tuple[Usage, ...] = ()
    recalls: tuple[LoggedRecall, ...] = ()
    procedures: tuple[Procedure, ...] = ()
    examples: tuple[Example, ...] = ()
    saved_values: tuple[SavedValue, ...] = ()


class SearchEntry(NamedTuple):
    """A text's search data. It is computed once, when the text is first written."""

    vector: bytes
    words: bytes
    terms: bytes
    traits: int


class Labels(NamedTuple):
    """What a filter reads of an event."""

    occurred_at: str | None
    """In ISO form, with its offset. None if it came from a wrong clock."""
    project: str | None
    metadata: str | None
    """As JSON, which is parsed only if it is needed. None once the event has expired."""
    amends: tuple[str, ...]
    expired_keys: tuple[str, ...] | None
    """The keys that the metadata had, if it has expired and they are known."""


@dataclass(frozen=True)
class Delta:
    """A snapshot of what has changed for one user since a given version."""

    user_state: UserState
    memories: tuple[Memory, ...]
    keys: tuple[SearchEntry | None, ...]
    """One for each memory."""
    removed: tuple[str, ...]
    usage: tuple[Usage, ...]
    procedures: tuple[Procedure, ...] | None = None
    """All of the user's procedures if any may have changed, or else None."""
    labels: dict[str, Labels] = field(default_factory=dict)
    """Those of the new events, by id."""


@dataclass(frozen=True)
class ChangeSet:
    """Everything that one step does to one user. The store applies all of it or none."""

    user_state: UserState
    """The user state to store. Its `version` is the one that the step read."""
    records: Records = field(default_factory=Records)
    keys: dict[str, SearchEntry] = field(default_factory=dict)
    """By text id."""
    replaces_keys: bool = False
    removed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Ids to delete, by field of `Records`. They are deleted before `records` are written."""
    tombstones: tuple[Tombstone, ...] = ()
    purge: bool = False
    """Also drop the search entries of what is removed, and ask for a purge of the file."""
    erases: bool = False
    """What is removed is erased, so not even its ids may stay in the feed."""
