"""The interaction event that products publish."""

import operator
import unicodedata
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, Field, JsonValue, model_validator

from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.errors import checked
from lorewell.schemas.events.keyed import Key, Value
from lorewell.schemas.memory.statement import Category

DEFAULT_TENANT = "default"
FIRST_YEAR = 1900
MAX_EVENT_CHARS = 2_000_000
MAX_NESTING = 32
MAX_NAME_CHARS = 512
BY_HAND = "by-hand-"
"""Opens the id of an event that logs an edit, and so is no turn of a conversation."""
FACT_FIELDS = ("key", "value", "category")
OCCASIONAL_FIELDS = (*FACT_FIELDS, "remember")
"""The fields that only some events have. In the others, these names are metadata like any other."""


def occasional_fields(kind: object, role: object) -> tuple[str, ...]:
    """Those that an event of this kind and role has."""
    if kind == "fact":
        return FACT_FIELDS
    return ("remember",) if role in ("system", "developer", "tool") else ()


def _is_none(value: object) -> bool:
    return value is None


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("must not be blank")
    return name


def plain_id(name: str) -> str:
    """One spelling for ids that look the same: trimmed, and with accents composed."""
    plain = unicodedata.normalize("NFC", name.strip())
    return plain if len(plain) <= MAX_NAME_CHARS else name


def is_same_id(one: str | None, other: str) -> bool:
    return one is not None and plain_id(one) == plain_id(other)


def _aware(moment: datetime) -> datetime:
    # The bounds leave date arithmetic room on both sides.
    if not FIRST_YEAR <= moment.year < 3000:
        raise ValueError(f"must lie in the years {FIRST_YEAR} to 2999")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS), AfterValidator(_not_blank)]
Project = Annotated[Name, AfterValidator(plain_id)]
Moment = Annotated[datetime, AfterValidator(_aware)]
Role = Literal["user", "assistant", "system", "developer", "tool"]
FeedbackSignal = Literal["like", "dislike", "correction", "copy", "interrupt", "regenerate"]


class Scope(Frozen):
    """The user or space that a memory belongs to. No read, merge or update crosses scopes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    tenant: Name = DEFAULT_TENANT
    user_id: Name
    is_space: bool = Field(default=False, exclude_if=operator.not_)
    """If true, `user_id` holds the name of a shared space."""

    @property
    def key(self) -> str:
        """An opaque name for the scope, fit for file names, logs and reports."""
        return digest(self.tenant, self.user_id, *["space"] * self.is_space, length=32)

    @property
    def spellings(self) -> tuple["Scope", ...]:
        """The scopes that these ids may mean: first as they are spelled, and last the plain one."""
        tenant, user_id = plain_id(self.tenant), plain_id(self.user_id)
        if (tenant, user_id) == (self.tenant, self.user_id):
            return (self,)
        plain_user = self.model_copy(update={"user_id": user_id})
        plain = plain_user.model_copy(update={"tenant": tenant})
        return tuple(dict.fromkeys((self, plain_user, plain)))

    def or_space(self, space: str | None) -> "Scope":
        """The scope of the named space in the same tenant, or this scope if `space` is None."""
        if space is None:
            return self
        return checked(Scope, tenant=self.tenant, user_id=space, is_space=True)


class Part(Frozen):
    """An OpenAI-style content part. Only its text is kept."""

    type: str = "text"
    text: str | None = None


class Attachment(Frozen):
    """A picture, recording or file. It is remembered through its caption or transcript."""

    type: str = "file"
    name: str | None = None
    url: str | None = None
    """A link. Inline `data:` content is dropped."""
    caption: str | None = None
    transcript: str | None = None


class Prosody(Frozen):
    """How a turn sounded, where the product knows."""

    model_config = ConfigDict(allow_inf_nan=False)

    tone: str | None = None
    """A word such as "calm", "angry" or "excited"."""
    speed: float | None = Field(default=None, gt=0)
    """Relative to the speaker's usual pace, which is 1."""
    volume: float | None = Field(default=None, gt=0)
    """Relative to the speaker's usual loudness, which is 1."""


class Event(Frozen):
    """One thing that happened between a user and a product."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    schema_version: Literal[1] = 1
    kind: Literal["message", "outcome", "feedback", "fact"] = "message"
    event_id: Name | None = None
    """Unique within a user. If missing, derived from the event and its place in its source."""
    tenant: Name = DEFAULT_TENANT
    user_id: Name
    agent_id: Name | None = None
    session_id: Name | None = None
    """If missing, 30 idle minutes end a session."""
    space: Name | None = None
    project: Project | None = None
    """A repository or workspace. What is said in it stays there, unless it is of the person."""
    role: Role = "user"
    speaker: Name | None = None
    """Who "I" is, where one history has several people."""
    overheard: bool = Field(default=False, exclude_if=operator.not_)
    """The speaker is not the user. Their words give no instruction, and stay out of the profile."""
    content: str | tuple[Part, ...] | None = None
    """Required of a user's message, unless it has attachments."""
    occurred_at: Moment | None = None
    """A time with no offset is read as UTC. If missing, the time of first receipt."""
    attachments: tuple[Attachment, ...] = ()
    signals: Prosody | None = None
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    reply_to: Name | None = None
    recall_id: Name | None = None
    """For an assistant's turn: the id of the recall that it used."""
    target: Name | None = None
    """For feedback: the id of a recall or of an assistant's event."""
    signal: FeedbackSignal | None = None
    memory_ids: tuple[Name, ...] = ()
    """For feedback: the ids of the recalled items that it is about."""
    key: Key | None = Field(default=None, exclude_if=_is_none)
    """For a fact: its name, such as "plan". A user has one value for each key at a time."""
    value: Value = Field(default=None, exclude_if=_is_none)
    """For a fact: what holds from `occurred_at` on. Null or empty text ends it."""
    category: Category | None = Field(default=None, exclude_if=_is_none)
    """For a fact. If missing, `identity`."""
    remember: bool = Field(default=False, exclude_if=operator.not_)
    """For a system's, developer's or tool's message: make it a memory, and not only log it."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.kind == "feedback":
            if not (self.target and self.signal):
                raise ValueError("feedback needs a target and a signal")
        elif self.kind == "fact":
            # A misspelt field must not end the fact.
            if self.key is None or self.value is None:
                raise ValueError("a fact needs a key and a value, which is null to end it")
        elif self.kind == "outcome" and "success" in self.metadata:
            pass
        elif self.role == "user" and self.content is None and not self.attachments:
            raise ValueError("content is required")
        return self

    @property
    def author(self) -> Scope:
        return Scope(tenant=self.tenant, user_id=self.user_id)

    @property
    def scope(self) -> Scope:
        """Where the event is stored: in its space if it has one, or else with its author."""
        return self.author.or_space(self.space)

    @property
    def text(self) -> str:
        if isinstance(self.content, tuple):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""


class Place(NamedTuple):
    """Where a message stands in a conversation."""

    id: str
    at: float
    session_id: str | None
    role: str
    speaker: str | None
    project: str | None = None


class LoggedEvent(Event):
    """An event as the log keeps it: masked, with its content as text, an id and a time."""

    event_id: Name
    content: str
    occurred_at: datetime
    fingerprint: str
    """A hash of what was sent, to tell a replay from a different event with the same id."""
    misdated: bool = Field(default=False, exclude_if=operator.not_)
    """Its time lay in the future when it arrived, so when it really happened is not known."""
    amends: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    """For a correction by hand: the events behind the corrected fact, which filters go by."""
