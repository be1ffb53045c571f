"""A whole prompt: what is remembered of a user, around the conversation so far."""

from datetime import date

from lorewell.schemas.base import Frozen
from lorewell.schemas.flywheel.procedures import Guidance
from lorewell.schemas.memory.memories import Fact, Question
from lorewell.schemas.recall.context import Compressed, Message
from lorewell.schemas.recall.search import RecalledItem


class StandingFact(Frozen):
    """A fact that is told on every turn."""

    fact: Fact
    later: tuple[RecalledItem, ...]
    """What was said afterwards that may change or end it."""


class Briefing(Frozen):
    """What a model is to be told of a user. Each part has its best first."""

    recall_id: str
    today: date
    instructions: tuple[StandingFact, ...]
    learnt_instructions: tuple[Guidance, ...]
    profile: tuple[StandingFact, ...]
    lessons: tuple[Guidance, ...]
    questions: tuple[Question, ...]
    recalled: tuple[RecalledItem, ...]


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
    """Later turns that came along because they may change a fact or a recalled item."""
    questions: tuple[Question, ...]
    history: Compressed
    recall_id: str
    """For the `recall_id` of the assistant's turn that follows."""
    learnt: tuple[Guidance, ...] = ()
    """The instructions and lessons in it that came of feedback."""
