"""The state that the nightly steps share: each user's draft, and the LLM's budget."""

from dataclasses import dataclass, field
from datetime import datetime

from lorewell.core.memory.draft import Draft
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.errors import StaleVersionError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.ledger import Change
from lorewell.tasks.services import Services


@dataclass
class Budget:
    """The run's use of the LLM. After an outage or at the cap, `problem` stops further calls."""

    meter: Meter
    problem: str | None = None


@dataclass
class UserRun:
    """One user's part of a nightly run."""

    draft: Draft
    now: datetime
    budget: Budget
    due: list[datetime] = field(default_factory=list)
    """When this user will have work again, even with no new events."""
    held: str | None = None
    """Why tonight's changes are not applied."""
    is_reviewed: bool = False
    """The LLM has looked over the facts that changed."""
    applied: tuple[Change, ...] = ()

    @property
    def scope(self) -> Scope:
        return self.draft.user_state.scope

    def check_unchanged(self, services: Services) -> None:
        """Before a call: its answer could not be applied, and its text may have been erased."""
        if services.store.user(self.scope).user_state() != self.draft.user_state:
            raise StaleVersionError("the user changed while this step ran")
