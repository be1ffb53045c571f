"""Tasks that teach a model the six memory tools, and the rollouts and rewards on them."""

from pathlib import Path
from typing import Literal

from pydantic import Field, computed_field

from lorewell.schemas.base import Frozen
from lorewell.schemas.recall.context import Message

Stage = Literal["conversation", "distractors", "question"]


class Detail(Frozen):
    """Something that the user said, against which a rollout is scored."""

    value: str
    """The words that must not be lost, such as "Ghent"."""
    wording: str
    """The words that belong with the value: the turn that says it, and how it is asked for."""
    rivals: tuple[str, ...] = ()
    """Other values of the same kind. An answer that also names one is hedging."""


class Key(Frozen):
    """A task's answer key. The policy never sees it."""

    worth_storing: tuple[Detail, ...]
    asked: tuple[Detail, ...]
    """The details that the question is about."""
    aside: Detail
    """A detail that holds for one chat only, so it belongs in the context and not in memory."""
    outdated: tuple[str, ...] = ()
    """Values that the user has replaced or taken back."""


class Task(Frozen):
    id: str
    conversation: tuple[str, ...]
    distractors: tuple[str, ...]
    """The user's turns after the reset. The aside is one of the first."""
    question: str
    window: int
    """How many tokens of conversation the context holds."""
    key: Key


class Move(Frozen):
    """One step: what a policy was shown, and what it said or called."""

    stage: Stage
    prompt: tuple[Message, ...]
    reply: Message
    refused: bool = False
    """A tool refused one of its calls."""


class Reward(Frozen):
    """Each part is already weighted. The penalties are zero or less."""

    answer: float
    context: float
    storage: float
    overflow: float
    steps: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total(self) -> float:
        return self.answer + self.context + self.storage + self.overflow + self.steps


class Rollout(Frozen):
    policy: str
    moves: tuple[Move, ...]
    reward: Reward
    advantage: float = 0
    """Its reward relative to the others in its group. All its moves share this value."""


class Group(Frozen):
    task_id: str
    rollouts: tuple[Rollout, ...]


class RolloutOptions(Frozen):
    """What to roll out."""

    tasks: int = Field(ge=1, le=1_000)
    source: Path | None
    """A folder of events and labelled questions. Without one, tasks are generated."""
    seed: int
    group: int = Field(ge=2, le=16)
    temperature: float = Field(gt=0, le=2)
    scripted: bool


class EpisodesReport(Frozen):
    folder: Path
    tasks: int
    unusable_questions: int
    scripted: bool
    rewards: dict[str, Reward]
    """The means, by policy."""
    rows: dict[str, int]
    """By data set and split, such as "sft/train"."""
    llm_tokens: int
    problem: str | None = None
    """Why the run ended early."""
