"""A compressed conversation, and what a rolling session remembers between steps."""

import operator
from copy import deepcopy
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, computed_field

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Role

Message = dict[str, Any]
"""An OpenAI-style chat message."""
Extras = Annotated[Message, Field(exclude_if=operator.not_)]
"""What a message holds besides plain text, such as pictures and reasoning, by its own keys."""


class ToolCall(Frozen):
    id: str
    name: str
    arguments: str


class Segment(Frozen):
    """One message of the result: a turn, or what is left of a few turns of one speaker."""

    role: Role
    content: str
    """It opens with the speaker's name, where the events have one."""
    sources: tuple[str, ...]
    """Event ids. A message with no id is cited by its position, starting at "position:0"."""
    form: Literal["verbatim", "extract", "rewrite"] = "verbatim"
    occurred_at: datetime | None = None
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    extras: Extras = Field(default_factory=dict)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        """The content, then a line for each tool call."""
        calls = [f"{call.name}({call.arguments})" for call in self.tool_calls]
        return "\n".join(filter(None, [self.content, *calls]))

    @property
    def message(self) -> Message:
        calls = [
            {"id": it.id, "type": "function", "function": it.model_dump(exclude={"id"})}
            for it in self.tool_calls
        ]
        optional = {"name": self.name, "tool_calls": calls, "tool_call_id": self.tool_call_id}
        given = {key: value for key, value in optional.items() if value}
        return {"role": self.role, "content": self.content, **given, **deepcopy(self.extras)}


class Fallback(Frozen):
    """A segment that stayed an extract because the LLM's rewrite was not usable."""

    sources: tuple[str, ...]
    reason: str


class Compressed(Frozen):
    segments: tuple[Segment, ...] = ()
    tokens: int = 0
    """The size as segments or as messages, whichever is larger. It is never over the budget."""
    compacted: bool = False
    """If false, this step only added segments to the end."""
    fallbacks: tuple[Fallback, ...] = ()

    @property
    def messages(self) -> list[Message]:
        return [segment.message for segment in self.segments]


# A session holds hundreds of the next three, so they are stored as arrays, without field names.


class Piece(NamedTuple):
    """A run of words, with the space before it."""

    text: str
    span: int


class Span(NamedTuple):
    """The smallest unit that can be masked. Span 0 is the core of its clause."""

    needs: int
    """The earlier span that must be kept if this one is."""
    worth: float


class ContextClause(NamedTuple):
    place: int
    """Its number within the turn."""
    under: int | None
    """The `place` of a lead-in, such as "Never do these:", that must be kept with it."""
    joint: str
    pieces: tuple[Piece, ...]
    stop: str
    spans: tuple[Span, ...]


class ContextTurn(Frozen):
    """An event or a message, for as long as any of it is in the context."""

    position: int
    source: str
    role: Role
    text: str | None
    """None once any of its clauses has been dropped."""
    clauses: tuple[ContextClause, ...] | None = None
    """None until the turn is first considered for masking."""
    pinned: bool = False
    speaker: str | None = None
    name: str | None = None
    session_id: str | None = None
    occurred_at: datetime | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    caller: int | None = None
    """For a tool's result: the position of the turn that asked for it."""
    extras: Extras = Field(default_factory=dict)
    is_shed: bool = Field(default=False, exclude_if=operator.not_)
    """Whether a compaction has dropped any of its extras."""

    @property
    def exchange(self) -> int:
        """The same for a tool call and its results, and for no other turn."""
        return self.position if self.caller is None else self.caller


class Background(Frozen):
    """Running statistics of the conversation, used to score the next turn."""

    turns: float = 0
    terms: dict[str, float] = Field(default_factory=dict)
    """In how many of those turns each term came up. The least recently used is first."""
    speakers: tuple[str, ...] = ()
    asker: str | None = None
    """The speaker whose question is still unanswered."""
    asked: tuple[str, ...] = ()
    """The terms of that question."""


class SessionState(Frozen):
    """All that a session needs to resume. Its size depends on the budget, not the history."""

    version: Literal[1] = 1
    received: int = 0
    """How many events the session has taken, and so where to resume reading."""
    turns: tuple[ContextTurn, ...] = ()
    segments: tuple[Segment, ...] = ()
    background: Background = Background()
    rewrites: dict[str, str] = Field(default_factory=dict)
    """LLM rewrites, by a digest of the extract that each replaces, so none is paid for twice."""
