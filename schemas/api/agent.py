"""Results of the agent's work: tool results, model replies, steps and whole runs."""

from typing import Literal

from pydantic import Field

from lorewell.schemas.base import Frozen
from lorewell.schemas.recall.context import Message, SessionState, ToolCall


class ToolResult(Frozen):
    call: ToolCall
    text: str
    """What the model is told."""
    status: Literal["done", "refused", "unavailable"] = "done"
    """`refused`: the model must fix its call. `unavailable`: the store may be back later."""
    change_id: str | None = None
    """If long-term memory changed, the id that `Lorewell.undo` takes."""
    before: SessionState | None = Field(default=None, exclude=True, repr=False)
    """Internal: the working context as it was, if the call changed it."""

    @property
    def changed(self) -> bool:
        return self.change_id is not None or self.before is not None

    @property
    def message(self) -> Message:
        return {"role": "tool", "tool_call_id": self.call.id, "content": self.text}


class ModelReply(Frozen):
    """One reply of a chat model."""

    text: str = ""
    thought: str = ""
    calls: tuple[ToolCall, ...] = ()


class Step(Frozen):
    """One call to the model, and the results of the tools that it called."""

    thought: str
    results: tuple[ToolResult, ...]
    prompt_tokens: int


class Run(Frozen):
    """An agent's work on one user turn."""

    answer: str | None
    """None if the model had given none by its last step."""
    steps: tuple[Step, ...]
    event_id: str
    """The id of the assistant's event, which feedback can name as its target."""

    @property
    def changes(self) -> list[ToolResult]:
        return [result for step in self.steps for result in step.results if result.changed]
