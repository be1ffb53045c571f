"""The `Prompt` that `prompt()` returns, and the briefing that it is built from."""

from datetime import date

from lorewell.schemas.base import Frozen
from lorewell.schemas.flywheel.procedures import Guidance
from lorewell.schemas.memory.memories import Fact, Question
from lorewell.schemas.memory.tracking import Rollup
from lorewell.schemas.recall.context import Compressed, Message
from lorewell.schemas.recall.search import RecalledItem


class StandingFact(Frozen):
    """A fact that is included in every prompt."""

    fact: Fact
    later: tuple[RecalledItem, ...]
    """What was said afterwards that may change or end it."""


class SharedMemories(Frozen):
    items: tuple[RecalledItem, ...] = ()
    """The best first."""
    problems: tuple[str, ...] = ()
    """Which spaces could not be read, and why."""


class Briefing(Frozen):
    """The memories selected for a prompt. Each part lists its best item first."""

    recall_id: str
    today: date
    project: str | None = None
    """The one that the prompt is for."""
    instructions: tuple[StandingFact, ...] = ()
    learnt_instructions: tuple[Guidance, ...] = ()
    profile: tuple[StandingFact, ...] = ()
    lessons: tuple[Guidance, ...] = ()
    questions: tuple[Question, ...] = ()
    recalled: tuple[RecalledItem, ...] = ()
    rollups: tuple[Rollup, ...] = ()
    shared: tuple[RecalledItem, ...] = ()
    problems: tuple[str, ...] = ()


class Prompt(Frozen):
    messages: list[Message]
    """Ready for a chat model."""
    tokens: int
    """Never over the budget."""
    procedures: tuple[Fact, ...]
    profile: tuple[Fact, ...]
    recalled: tuple[RecalledItem, ...]
    """The best first."""
    updates: tuple[RecalledItem, ...]
    """Later turns, included because they may change a fact or a recalled item."""
    questions: tuple[Question, ...]
    history: Compressed
    recall_id: str
    """For the `recall_id` of the assistant's turn that follows."""
    learnt: tuple[Guidance, ...] = ()
    """The instructions and lessons in the prompt that were learnt from feedback."""
    rollups: tuple[Rollup, ...] = ()
    """The totals, lists and documents that the last turn asks for."""
    shared: tuple[RecalledItem, ...] = ()
    """What came from shared spaces, the best first. Each item names its `space`."""
    problems: tuple[str, ...] = ()
    """Which spaces could not be read, and why."""
