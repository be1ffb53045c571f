"""Tombstones, stubs, receipts and reports of erasure, retention, backups and backfills."""

import operator
from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.events.event import Name
from lorewell.schemas.totals import Tally

Extent = Literal["user", "session", "event"]
ErasureSource = Literal["the replaced store", "Kafka", "receipts"]

OUT_OF_REACH = (
    "Kafka keeps the messages until the topic's retention removes them.",
    "Backups made earlier hold the data until you delete them.",
    "Exports, copies of data sets and the files that you ingested stay as they are.",
    "An LLM or embedding provider keeps what it was sent, under its own terms.",
)


class Selection(Frozen):
    """Which part of a user's data to erase. With neither id, all of it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    session_id: Name | None = None
    event_id: Name | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if self.session_id and self.event_id:
            raise ValueError("name a session or an event, not both")
        return self

    @property
    def extent(self) -> Extent:
        return "session" if self.session_id else "event" if self.event_id else "user"


class Tombstone(Frozen):
    """The record that something was erased. It holds no names and no text."""

    owner: str
    """The scope's opaque key, or empty for a revocation or a dead letter with no known user."""
    id: str
    """A hash of the id of the user, session, event, dead letter, key or grant."""
    cut_off: AwareDatetime
    """Events dated after this are not erased, even under the same id."""

    @staticmethod
    def consent_ids(scope_key: str) -> tuple[str, str]:
        """The tombstone ids that record an opt-in to training and an opt-out, in that order."""
        return digest(scope_key, False, length=32), digest(scope_key, True, length=32)

    @classmethod
    def of_consent(cls, scope_key: str, *, opts_out: bool, at: datetime) -> Self:
        """Records consent as a tombstone, so that it survives a restore and the user's erasure."""
        return cls(owner=scope_key, id=cls.consent_ids(scope_key)[opts_out], cut_off=at)

    @property
    def opts_out(self) -> bool | None:
        """Whether it records an opt-out or an opt-in. None if it records an erasure."""
        return dict(zip(self.consent_ids(self.owner), (False, True), strict=True)).get(self.id)


class Stub(Frozen):
    """What is left of an expired event, so that facts can cite it and a replay is recognised."""

    event_id: str
    session_id: str | None = None
    occurred_at: AwareDatetime
    misdated: bool = Field(default=False, exclude_if=operator.not_)
    project: str | None = None
    amends: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    metadata_keys: tuple[str, ...] | None = None
    """Without their values, so that a filter can tell what it never had. None if not known."""


class Receipt(Frozen):
    """What an erasure removed. Keep it: a restore can erase the same again from it."""

    erased: Extent
    key: str
    """The scope's opaque key."""
    cut_off: AwareDatetime
    events: int
    episodes: int
    facts: int
    summaries: int
    rewritten: int
    """Facts and summaries that stay, derived again from what is left."""
    claims: int
    edits: int
    changes: int
    vectors: int
    queued: int
    dead_letters: int
    recalls: int = 0
    procedures: int = 0
    saved_values: int = 0
    training_rows: int = 0
    """Taken out of the data sets' files, in all their versions."""
    models: tuple[str, ...] = ()
    """Models known to have been trained on this user's rows. Erasure does not change them."""
    out_of_reach: tuple[str, ...] = OUT_OF_REACH
    awaits_kafka: bool = False
    """Kafka has yet to take its copy of the erasure, so this is the only one off the disk."""
    tombstones: tuple[Tombstone, ...] = Field(default=(), repr=False)


class PurgeReport(Frozen):
    files: tuple[str, ...] = ()
    """The files that were rewritten because they held erased data."""
    compacted: tuple[str, ...] = ()
    """Those that were rewritten only to give back the room of dead rows."""


class Backup(Frozen):
    """A backup's manifest. It is written last, so a folder that has one is whole."""

    made_at: AwareDatetime
    files: dict[str, int]
    """Each file's size in bytes."""
    sha256: dict[str, str] = Field(default_factory=dict)


class RestoreReport(Frozen):
    made_at: AwareDatetime
    users: int
    events: int
    erased_again: int
    """Events in the backup that had been erased since it was made, and so were erased again."""
    erasures_from: tuple[ErasureSource, ...] = ()
    """Where later erasures were looked up. If nowhere, any that there were are undone."""
    unreadable: tuple[str, ...] = ()
    """Files of the replaced store whose tombstones could not be read."""


class BackfillReport(Tally):
    """What a backfill changed. A dry run gives the same numbers, and writes nothing."""

    users: int = 0
    events: int = 0
    claims_added: int = 0
    claims_removed: int = 0
    claims_reworded: int = 0
    withheld: int = 0
    """Events from which something was taken that the schema says is never stored."""
    queued: int = 0
    """Events put in the LLM's queue. Zero if no LLM is set."""
    llm_calls: int = 0
    prompt_tokens: int = 0
    """An estimate for an LLM that reads the whole range, with no retries."""
    most_completion_tokens: int = 0
