"""Procedures: standing instructions and lessons, learnt from corrections and outcomes."""

from datetime import date
from typing import Literal, Self

from pydantic import AwareDatetime, Field, computed_field

from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError

ProcedureKind = Literal["instruction", "lesson"]
"""An instruction holds for every task, and a lesson for tasks like its own."""

MAX_PROCEDURE_CHARS = 1_000
_KEPT_VERSIONS = 20


class Wording(Frozen):
    """One version of a procedure."""

    number: int = 1
    text: str = Field(min_length=1, max_length=MAX_PROCEDURE_CHARS)
    task: str = ""
    """What the user had asked."""
    evidence: tuple[str, ...]
    """The ids of the events that it was learnt from."""
    session_ids: tuple[str, ...] = ()
    learnt_at: AwareDatetime
    successes: int = 0
    failures: int = 0
    """Both count the judged replies whose recall included this version."""
    quotes_query: bool = Field(default=False, repr=False)
    """Internal: `task` is a query, not an event's text, so any of the user's erasures may apply."""
    tombstone_ids: tuple[str, ...] = Field(default=(), repr=False, alias="graves")
    """Internal: a tombstone with one of these ids or scope keys withdraws this shared version."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def success_rate(self) -> float | None:
        judged = self.successes + self.failures
        return round(self.successes / judged, 3) if judged else None


class Procedure(Frozen):
    id: str
    kind: ProcedureKind
    user_id: str | None
    """None once it is shared with all of an agent's users."""
    agent_id: str | None = None
    """None for any agent."""
    project: str | None = None
    """None for any project."""
    versions: tuple[Wording, ...] = Field(min_length=1)
    version: int = 1
    """The number of the version in force, or 0 for none."""
    reviewed: int = 0
    """The last version that was approved or declined for sharing."""

    @property
    def current(self) -> Wording | None:
        return next((each for each in self.versions if each.number == self.version), None)

    def revised(self, wording: Wording) -> Self:
        number = max(self.versions[-1].number, self.reviewed) + 1
        versions = (*self.versions, wording.model_copy(update={"number": number}))
        return self.model_copy(update={"versions": versions[-_KEPT_VERSIONS:], "version": number})

    def rolled_back(self, to: int | None) -> Self:
        numbers = [0, *(each.number for each in self.versions)]
        if to is None:
            to = max((number for number in numbers if number < self.version), default=0)
        if to not in numbers:
            raise InvalidInputError(f"The procedure has the versions {numbers[1:]}; 0 is none.")
        return self.model_copy(update={"version": to})

    def declined(self) -> Self:
        return self.model_copy(update={"reviewed": self.versions[-1].number})

    def proposed_again(self) -> Self:
        earlier = max(self.version - 1, 0)
        return self.model_copy(update={"reviewed": min(self.reviewed, earlier)})

    def keeping(self, versions: tuple[Wording, ...]) -> Self | None:
        """A copy with only those versions, or None if there are none."""
        if not versions:
            return None
        left = self.model_copy(update={"versions": versions})
        return left if left.current else left.rolled_back(None)


class Guidance(Frozen):
    """A procedure as a recall returns it: without its evidence, which may be another user's."""

    id: str
    version: int
    kind: ProcedureKind
    text: str
    learnt_on: date

    @classmethod
    def of(cls, procedure_id: str, kind: ProcedureKind, wording: Wording) -> Self:
        return cls(
            id=procedure_id,
            version=wording.number,
            kind=kind,
            text=wording.text,
            learnt_on=wording.learnt_at.date(),
        )
