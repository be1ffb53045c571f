"""Labelled questions, and how recall fared on them."""

from pydantic import ConfigDict

from lorewell.schemas.base import Frozen
from lorewell.schemas.event import DEFAULT_TENANT, Name, Scope
from lorewell.schemas.recall import Text
from lorewell.schemas.reports import IngestReport

ALL = "all"


class LabelledQuestion(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    tenant: Name = DEFAULT_TENANT
    user_id: Name
    question: Text
    evidence: frozenset[Name]
    """The ids of the events that hold the answer. None, if memory should have no answer."""
    answer: str | None = None
    category: str | None = None

    @property
    def scope(self) -> Scope:
        return Scope(tenant=self.tenant, user_id=self.user_id)


class Figures(Frozen):
    """Means over the questions that have evidence; the time is a median."""

    method: str
    category: str
    questions: int
    recall: float
    mrr: float
    tokens: float
    milliseconds: float


class Verdicts(Frozen):
    """An LLM's answers from the recalled context, as the same LLM judged them."""

    judged: int = 0
    right: int = 0
    failed: int = 0
    """Questions on which it gave no usable reply."""
    tokens: int = 0
    problem: str | None = None


class Evaluation(Frozen):
    k: int
    ingest: IngestReport
    figures: tuple[Figures, ...]
    unanswerable: int
    flagged: int
    """Of the unanswerable questions, those whose matches were all weak."""
    unknown_evidence: int
    """Evidence ids that name no event of their user, and so can never be found."""
    answers: Verdicts | None = None
