"""What Lorewell remembers: episodes, facts and summaries."""

import operator
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue

from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.events.event import BY_HAND, Role
from lorewell.schemas.memory.statement import Category
from lorewell.schemas.memory.tracking import Span

Kind = Literal["episode", "fact", "summary"]
Status = Literal["active", "superseded", "disputed", "archived", "deleted"]
Level = Literal["session", "period", "reflection", "profile"]


def text_id(text: str) -> str:
    """The id under which a text's vector is stored, so that no text is encoded twice."""
    return digest(text)


def _is_none(value: object) -> bool:
    return value is None


class _Remembered(Frozen):
    id: str
    text: str
    status: Status = "active"
    sources: tuple[str, ...]
    """The ids of the events behind it, oldest first."""
    first_seen: AwareDatetime
    last_confirmed: AwareDatetime
    importance: float
    emotion_entropy: float
    pinned: bool = False
    agent_ids: tuple[str, ...] = ()
    session_ids: tuple[str, ...] = ()
    project: str | None = None
    """The only project in which it holds, or None for all."""
    metadata: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=operator.not_)
    """That of its events. It is stored only with them, and added when a caller reads the memory."""
    misdated: bool = Field(default=False, exclude_if=operator.not_)
    """Its times come from a wrong clock, so it counts as older than all that has a real date."""

    def __hash__(self) -> int:
        return hash(self.id)  # The default cannot hash `metadata`.

    @property
    def search_text(self) -> str:
        return self.text


class Period(Frozen):
    """A date that a passage names, resolved against the time at which it was said."""

    phrase: str
    label: str
    first: date
    last: date
    relative: bool


class Episode(_Remembered):
    """A verbatim passage of one event."""

    kind: Literal["episode"] = "episode"
    role: Role
    speaker: str | None = None
    position: int = 0
    """Which passage of its event it is."""
    dates: tuple[Period, ...] = ()
    after_gap: bool = Field(default=False, exclude_if=operator.not_)
    """The turn before it was erased, so it is not a reply to the turn that now precedes it."""
    overheard: bool = Field(default=False, exclude_if=operator.not_)
    """Its speaker is not the user."""
    spans: tuple[Span, ...] | None = Field(default=None, repr=False, exclude_if=_is_none)
    """Internal: its amounts, list items and edits of documents. None if it was never tagged."""

    @property
    def search_text(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text

    @property
    def said_by(self) -> str:
        return self.speaker or self.role.capitalize()


class Fact(_Remembered):
    """Something that held for a stretch of time, as one or more events say."""

    kind: Literal["fact"] = "fact"
    subject: str
    predicate: str
    object: str
    category: Category
    confidence: float
    valid_from: AwareDatetime
    valid_to: AwareDatetime | None = None
    happens_on: date | None = None
    archived_at: AwareDatetime | None = None
    superseded_by: str | None = None
    disputed_with: tuple[str, ...] = ()
    episode_ids: tuple[str, ...] = ()
    """The passages that state it."""
    keyed: bool = Field(default=False, exclude_if=operator.not_)
    """The product set it. Its `predicate` is the key, and its `object` the value."""
    schema_version: int = Field(default=0, exclude_if=operator.not_)
    """If it is of a tenant's own type, the version of the schema under which it was last read."""
    always_told: bool = Field(default=False, exclude_if=operator.not_)
    """Its type asks for it to be in every prompt."""
    key: str = Field(repr=False)
    """Internal: the key of the claim whose wording it uses."""
    claim_ids: tuple[str, ...] = Field(repr=False)
    """Internal: the claims from which it is derived."""
    slots: tuple[str, ...] = Field(repr=False)
    """Internal: the slots of those claims."""

    @property
    def leads(self) -> bool:
        """Whether the product has put it at the head of the profile, where it never fades."""
        return self.keyed or self.always_told

    @property
    def quotes(self) -> bool:
        """Whether its text is the speaker's own words, and so no shorter than its passage."""
        return self.text.endswith("”")

    @property
    def is_by_hand(self) -> bool:
        return not self.episode_ids and self.sources[-1].startswith(BY_HAND)

    def is_live(self, now: datetime) -> bool:
        """Expiry needs no sweep: a fact past its date is not live, whatever its status."""
        return self.status in ("active", "disputed") and not self._over_by(now)

    def held_at(self, moment: datetime) -> bool:
        archived = self.archived_at is not None and self.archived_at <= moment
        gone = self.status == "deleted" or archived or self._over_by(moment)
        return self.valid_from <= moment and not gone

    def is_shown(self, now: datetime, as_of: datetime | None, history: bool) -> bool:
        if history:
            return as_of is None or self.valid_from <= as_of
        return self.held_at(as_of) if as_of else self.is_live(now)

    def _over_by(self, moment: datetime) -> bool:
        return self.valid_to is not None and self.valid_to <= moment


class Summary(_Remembered):
    """The gist of a session, a month, a recurring theme or the user, made from sources."""

    kind: Literal["summary"] = "summary"
    level: Level
    title: str
    made_from: tuple[str, ...] = ()
    """The ids of the episodes or facts that it quotes or rewrites."""
    parts: tuple[str, ...] = ()
    """For a period: the summaries of its sessions."""
    abstractive: bool = False
    basis: str = Field(repr=False)
    """Internal: a hash of its inputs. It changes when the summary must be rewritten."""


Memory = Annotated[Episode | Fact | Summary, Field(discriminator="kind")]


class Usage(Frozen):
    """How often a memory was recalled, which slows its decay, and what feedback said of it."""

    memory_id: str
    uses: int
    last_used: AwareDatetime
    helped: float = 0
    misled: float = 0
    votes: dict[str, float] = {}  # noqa: RUF012
    """Summed weights of the feedback that named this memory, by a digest of the query."""

    @property
    def balance(self) -> float:
        return self.helped - self.misled


class Question(Frozen):
    """What an agent can ask to settle a dispute."""

    text: str
    options: tuple[Fact, ...]

    @property
    def said_on(self) -> date:
        return max(option.last_confirmed for option in self.options).date()
