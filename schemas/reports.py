"""Reports of ingest, nightly runs, imports and store status. They hold no user's text."""

import operator
from collections import Counter
from typing import Self

from pydantic import Field

from lorewell.schemas.base import Frozen
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.totals import Tally

_REJECTIONS_SHOWN = 100


class Rejection(Frozen):
    letter_id: str
    source: str
    place: str
    cause: str

    @classmethod
    def of(cls, letter: DeadLetter) -> Self:
        return cls(
            letter_id=letter.id, source=letter.source, place=letter.place, cause=letter.cause
        )


class IngestReport(Tally):
    accepted: int = 0
    duplicates: int = 0
    erased: int = 0
    """How many of the duplicates are rows that an erasure covers."""
    rejected: int = 0
    lost: int = 0
    """Messages that Kafka deleted before the consumer could store them."""
    skipped: Counter[str] = Field(default_factory=Counter)
    """What an export held besides people's turns, by the reason for leaving it out."""
    warnings: tuple[str, ...] = ()
    """From `ingest_file` alone: what to check. These may name the members of a group export."""
    episodes: int = 0
    facts: int = 0
    """New facts. Those that were only confirmed are not counted."""
    rejections: tuple[Rejection, ...] = ()
    """The first rejected rows. All of them are dead letters."""
    event_ids: tuple[str | None, ...] = ()
    """From `ingest` alone: each event's id, in order, for `write_status`. None if it is invalid."""
    live_ids: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    """From `ingest_rows` alone: the ids that the store gave to live turns, by their places."""
    put_off: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    """From `ingest_rows` alone: the places of the rows that may not wait, and were not stored."""

    def abridged(self) -> Self:
        return self.model_copy(update={"rejections": self.rejections[:_REJECTIONS_SHOWN]})

    @property
    def all_rejected(self) -> bool:
        return self.rejected > 0 and not (self.accepted or self.duplicates)


class LLMReport(Tally):
    turns: int = 0
    facts: int = 0
    rejected: int = 0
    """Facts that failed the checks against their source."""
    parked: int = 0
    waiting: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    problems: tuple[str, ...] = ()
    """Why work was left for a later run."""


class GateResult(Frozen):
    suite: str
    check: str
    rows: int
    failures: int
    blocking: bool


class HeldUser(Frozen):
    key: str
    """The scope's opaque key."""
    cause: str


class NightlyReport(Frozen):
    users: int = 0
    """How many users had changed or had work due."""
    changes: dict[str, int] = {}  # noqa: RUF012
    """By kind and action: "fact merged", "summary created"."""
    reencoded_users: int = 0
    expired_events: int = 0
    purged_files: tuple[str, ...] = ()
    held: tuple[HeldUser, ...] = ()
    gates: tuple[GateResult, ...] = ()
    data_docs: str | None = None
    llm: LLMReport = LLMReport()


class RunReport(Frozen):
    ingest: IngestReport
    nightly: NightlyReport


class ImportReport(Frozen):
    users: int = 0
    skipped_users: int = 0
    """Users that the store already has, or has erased. An import never changes them."""


class StoreStatus(Frozen):
    format_version: int
    shards: int
    users: int
    users_due: int
    events: int
    memories: dict[str, dict[str, int]]
    """By kind, then by status."""
    llm_queue: int
    dead_letters: int
    encoders: dict[str, int]
    """How many users' vectors each encoder made."""
