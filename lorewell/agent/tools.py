"""The six memory tools. Each class holds a tool's name, arguments and implementation.

A tool's docstring is the description that the model reads. No tool takes a user id, which
`Toolbox` supplies, and none erases: every change can be undone.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, TypedDict

from pydantic import ConfigDict, Field

from lorewell.client import Lorewell
from lorewell.context import BudgetError, Session
from lorewell.context.briefing import words_of
from lorewell.core.extraction.llm.grounding import Source
from lorewell.core.language.text import sentences
from lorewell.core.memory.projects import holds_in
from lorewell.core.prompt.story import block, in_order
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, NotFoundError
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.recall.context import SessionState
from lorewell.schemas.recall.where import Where
from lorewell.tasks.edits import MAX_FACT_CHARS

_RETRIEVED_TOKENS = 600
_LEAST_SUMMARY_TOKENS = 16
_MAX_TEXT_CHARS = 200_000
_GROUNDED = 0.5
_FACT_WORDS = ("user", "like", "prefer", "want")

_Id = Annotated[str, Field(max_length=64, description="An id that retrieve_memory gave.")]
_Statement = Annotated[
    str,
    Field(
        min_length=1,
        max_length=MAX_FACT_CHARS,
        description='One sentence that stands alone, such as "User lives in Ghent."',
    ),
]
_Topic = Annotated[str, Field(min_length=1, max_length=2_000)]
_Text = Annotated[
    str, Field(max_length=_MAX_TEXT_CHARS, description="The notes or transcript to work on.")
]


class UserArguments(TypedDict):
    user_id: str
    tenant: str


@dataclass(frozen=True, slots=True)
class Reach:
    """What a tool may use: the client, one user's ids, and the session if there is one."""

    well: Lorewell
    user: UserArguments
    session: Session | None
    project: str | None
    where: Where | None
    """These two narrow what is found. The model cannot change them."""


class ToolOutput(NamedTuple):
    text: str
    change_id: str | None = None
    before: SessionState | None = None


class Tool(Frozen):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: ClassVar[str]
    effect: ClassVar[Literal["reads", "adds", "alters"]] = "reads"
    """What the tool does to long-term memory."""

    @abstractmethod
    def run(self, reach: Reach) -> ToolOutput: ...


class AddMemory(Tool):
    """Store a lasting fact or wish that the user has stated. Never store a guess."""

    name = "add_memory"
    effect = "adds"

    text: _Statement

    def run(self, reach: Reach) -> ToolOutput:
        _check_supported(self.text, reach)
        fact = reach.well.add(self.text, project=reach.project, spare_pinned=True, **reach.user)
        return _stored(fact, reach)


class UpdateMemory(Tool):
    """Replace a stored fact that is wrong or out of date. The old one stays in its history."""

    name = "update_memory"
    effect = "alters"

    memory_id: _Id
    text: _Statement

    def run(self, reach: Reach) -> ToolOutput:
        old = _changeable(self.memory_id, reach)
        if old.status not in ("active", "disputed"):
            raise InvalidInputError(f"This memory is {old.status}. Retrieve the current one.")
        _check_supported(self.text, reach, old.text)
        new = reach.well.correct(old.id, self.text, spare_pinned=True, **reach.user)
        return _stored(new, reach)


class DeleteMemory(Tool):
    """Hide a memory that the user wants forgotten. The user can bring it back."""

    name = "delete_memory"
    effect = "alters"

    memory_id: _Id

    def run(self, reach: Reach) -> ToolOutput:
        memory = _changeable(self.memory_id, reach)
        for change in reach.well.delete(memory.id, spare_pinned=True, **reach.user):
            if change.memory_id == memory.id:
                return ToolOutput(f"Deleted {memory.id}, in change {change.id}.", change.id)
        return ToolOutput("It was deleted already.")


class RetrieveMemory(Tool):
    """Search long-term memory for what the user said in earlier conversations."""

    name = "retrieve_memory"

    query: _Topic = Field(description="A question or a few words.")
    k: int = Field(default=5, ge=1, le=20, description="How many memories at most.")

    def run(self, reach: Reach) -> ToolOutput:
        found = reach.well.recall(
            self.query,
            k=self.k,
            budget=_RETRIEVED_TOKENS,
            where=reach.where,
            project=reach.project,
            **reach.user,
        )
        lines = [f"- {item.kind} {item.id}{item.line[1:]}" for item in in_order(found.items)]
        told = block(lines, questions=found.questions, rollups=found.rollups)
        return ToolOutput(told or "No memory was found.")


class SummariseContext(Tool):
    """Shorten the working context to its most useful clauses. Long-term memory is unchanged."""

    name = "summarise_context"

    text: _Text = ""
    focus: str = Field(default="", max_length=2_000, description="What to favour.")
    share: float = Field(default=0.5, ge=0.05, le=0.95, description="How much of it to keep.")

    def run(self, reach: Reach) -> ToolOutput:
        session = _session_for(self.text, reach)
        before, tokens = session.state, session.context.tokens
        try:
            session.compact(max(int(self.share * tokens), _LEAST_SUMMARY_TOKENS), self.focus)
        except BudgetError as error:
            session.compact(error.needed, self.focus)
        return _shortened(session, before, tokens, reach)


class FilterContext(Tool):
    """Drop a topic from the working context, or keep only it. Long-term memory is unchanged."""

    name = "filter_context"

    text: _Text = ""
    about: _Topic = Field(description="A few words of the topic. Any one of them is a match.")
    keep: bool = Field(default=False, description="Keep the matches, and drop the rest.")

    def run(self, reach: Reach) -> ToolOutput:
        session = _session_for(self.text, reach)
        before, tokens = session.state, session.context.tokens
        session.filter(self.about, keep=self.keep)
        return _shortened(session, before, tokens, reach)


TOOLS: tuple[type[Tool], ...] = (
    AddMemory,
    UpdateMemory,
    DeleteMemory,
    RetrieveMemory,
    SummariseContext,
    FilterContext,
)


def _changeable(memory_id: str, reach: Reach) -> Memory:
    memory = reach.well.get(memory_id, **reach.user)
    if not holds_in(memory.project, reach.project):
        raise NotFoundError("Memory not found in this project.")
    if memory.pinned:
        raise InvalidInputError("The user has pinned this memory, so only they can change it.")
    return memory


def _check_supported(text: str, reach: Reach, old: str = "") -> None:
    """Refuses a text that the user's words in the session do not support, if there is a session."""
    if reach.session is None:
        return
    said = (words_of(it) for it in reach.session.context.messages if it["role"] == "user")
    if not Source(*said, old, allowed=_FACT_WORDS).supports(text, _GROUNDED):
        raise InvalidInputError(
            "The user has not said this here. Keep to their own words, names and numbers."
        )


def _stored(fact: Fact, reach: Reach) -> ToolOutput:
    # Report the change that added the newest claim: undoing it also restores what that replaced.
    changes = reversed(reach.well.history(fact.id, **reach.user))
    if fact.status == "deleted":
        change = next(changes)
        return ToolOutput(f"Retracted {fact.id}, in change {change.id}.", change.id)
    change = next(it for it in changes if {*it.inputs} & {*fact.claim_ids})
    return ToolOutput(f"Stored as {fact.id}, in change {change.id}.", change.id)


def _session_for(text: str, reach: Reach) -> Session:
    """The session to shorten: a new one of `text`'s sentences if given, or else the toolbox's."""
    if text.strip():
        session = reach.well.session(4 * _MAX_TEXT_CHARS, recent=0)
        lines = text.splitlines()
        session.add({"content": sentence} for line in lines for sentence in sentences(line))
        return session
    if reach.session is None:
        raise InvalidInputError("text: give the text to work on")
    return reach.session


def _shortened(session: Session, before: SessionState, tokens: int, reach: Reach) -> ToolOutput:
    if session is not reach.session:
        left = "\n".join(segment.text for segment in session.context.segments)
        return ToolOutput(left or "Nothing is left.")
    if session.state.segments == before.segments:
        return ToolOutput("Nothing could go: the latest turns always stay.")
    now = session.context.tokens
    return ToolOutput(f"The context went from {tokens:,} to {now:,} tokens.", before=before)
