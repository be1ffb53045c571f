"""Recalls and publishes for a product's chats. A failure is reported, and never stops one."""

from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import Field, JsonValue, SkipValidation, StrictInt

from lorewell.agent.best_effort import BestEffortCalls
from lorewell.agent.outbox import Outbox
from lorewell.agent.transcript import Fields
from lorewell.client import AsyncLorewell, Lorewell
from lorewell.context.briefing import memory_blocks
from lorewell.context.methods import counter_of
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import TransientError
from lorewell.schemas.events.event import Name, Project, Scope
from lorewell.schemas.recall.context import Message
from lorewell.schemas.recall.where import Where, conditions_of

BUDGET = 1_000
TIMEOUT = 5


class ChatOptions(Frozen):
    session_id: Name | None = None
    agent_id: Name | None = None
    project: Project | None = None
    metadata: dict[str, JsonValue] | None = None
    where: SkipValidation[Where | None] = None
    spaces: tuple[Name, ...] | None = None
    budget: Annotated[StrictInt, Field(ge=0)] = BUDGET
    k: Annotated[StrictInt, Field(ge=0)] | None = None
    timeout: Annotated[float, Field(gt=0, le=3_600)] = TIMEOUT


class ChatMemory:
    """What all the calls of one wrapped client, or all the runs of one agent, share."""

    def __init__(
        self,
        well: Lorewell | AsyncLorewell,
        options: ChatOptions,
        publish: Callable[[Fields], object] | None,
        on_error: Callable[[Exception], None] | None,
    ) -> None:
        # Refused now: in a call, it would only leave the chat without memory.
        conditions_of(options.where)
        self.well = well._well if isinstance(well, AsyncLorewell) else well
        self.options = options
        self.calls = BestEffortCalls(options.timeout, on_error)
        self.outbox = Outbox(self.well, self.calls, publish)

    def labels(self, scope: Scope) -> Fields:
        """The fields that every event of this user's gets."""
        names = {"session_id", "agent_id", "project", "metadata"}
        return self.options.model_dump(include=names, exclude_none=True) | scope.model_dump()

    def reply_metadata(self, response_id: str | None) -> Fields:
        """The response's id is the only one that the product sees, so feedback can target it."""
        own = {"response_id": response_id} if response_id else {}
        return {"metadata": {**(self.options.metadata or {}), **own}}

    def recall(self, scope: Scope, messages: Sequence[Message]) -> Blocks:
        """The memories for the user's last turn. Unlike `brief`, it waits and may raise."""
        options = self.options
        blocks = memory_blocks(
            self.well,
            scope,
            messages,
            options.budget,
            counter_of(self.well).count,
            k=options.k,
            agent_id=options.agent_id,
            where=options.where,
            project=options.project,
            spaces=options.spaces,
        )
        for problem in blocks.problems:
            self.calls.report("Shared memory", TransientError(problem))
        return blocks

    def brief(self, scope: Scope, messages: Sequence[Message]) -> Blocks | None:
        """None if the recall fails or is late."""
        call = self.calls.start("Recall", lambda: self.recall(scope, messages))
        return self.calls.finish("Recall", call)

    def publish(self, events: list[Fields]) -> None:
        """Waits up to the timeout, so that the next turn can recall this one."""
        self.calls.finish("Publishing", self.outbox.send(events))
