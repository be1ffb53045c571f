"""Evaluation of recall: labelled questions and threads, and the resulting scores."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import DEFAULT_TENANT, Moment, Name, Scope
from lorewell.schemas.recall.search import Text
from lorewell.schemas.reports import IngestReport

ALL = "all"


def _value(text: str) -> str:
    """Collapses white space, as a prompt's lines do."""
    if not text.strip():
        raise ValueError("must not be blank")
    return re.sub(r"\s+", " ", text)


Value = Annotated[Text, AfterValidator(_value)]


class LabelledQuestion(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    tenant: Name = DEFAULT_TENANT
    user_id: Name
    question: Text
    evidence: frozenset[Name] = frozenset()
    """The ids of the events that hold the answer. Empty if memory should have no answer."""
    current: tuple[Value, ...] = ()
    """Ways to write what holds now. The prompt should contain one of them."""
    stale: tuple[Value, ...] = ()
    """Ways to write what is outdated or false."""
    asked_at: Moment | None = None
    """A time with no offset is read as UTC."""
    answer: str | None = None
    category: str | None = None

    @model_validator(mode="after")
    def _is_labelled(self) -> Self:
        if self.stale and not self.current:
            raise ValueError("current: is required where stale is given")
        if not (self.current or "evidence" in self.model_fields_set):
            raise ValueError("evidence: is required, unless current is given")
        return self

    @property
    def scope(self) -> Scope:
        return Scope(tenant=self.tenant, user_id=self.user_id).spellings[-1]


class ThreadTurn(Frozen):
    days_ago: int = Field(ge=0, le=10_000)
    role: Literal["user", "assistant"] = "user"
    text: Text


class Thread(Frozen):
    """The turns on one subject, and a later request that depends on its current state."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    user: Name
    kind: str | None = None
    turns: tuple[ThreadTurn, ...] = Field(min_length=1)
    ask: Text
    current: tuple[Value, ...] = Field(min_length=1)
    stale: tuple[Value, ...] = ()


class Figures(Frozen):
    """Means over the questions that have evidence; the time is a median."""

    method: str
    category: str
    questions: int
    recall: float
    mrr: float
    tokens: float
    """The size of the best `k` items."""
    milliseconds: float
    told: float
    """The share of the evidence that reaches the prompt."""
    told_tokens: float
    """The size of the prompt's memory blocks."""


class TruthFigures(Frozen):
    """Means over the questions that name a current value."""

    method: str
    category: str
    questions: int
    right: float
    """The prompt holds the current value, and a stale one only dated or marked superseded."""
    misled: float
    """It holds a stale value without the current one, or undated."""
    told_tokens: float


class Verdicts(Frozen):
    """How many questions an LLM answered correctly from the prompt, as judged by the same LLM."""

    judged: int = 0
    right: int = 0
    failed: int = 0
    """Questions on which it gave no usable reply."""
    tokens: int = 0
    problem: str | None = None


class Evaluation(Frozen):
    k: int
    memory_budget: int
    ingest: IngestReport
    figures: tuple[Figures, ...]
    truth: tuple[TruthFigures, ...]
    unanswerable: int
    flagged: int
    """Of the unanswerable questions, those whose matches were all weak."""
    unknown_evidence: int
    """Evidence ids that name no event of their user, and so can never be found."""
    answers: Verdicts | None = None
