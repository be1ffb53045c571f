"""Memory for a Pydantic AI agent, as a capability. It needs the `pydantic-ai` extra."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import JsonValue
from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityState
from pydantic_ai.messages import (
    BaseToolReturnPart,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from lorewell.agent.chat_memory import BUDGET, TIMEOUT, ChatMemory, ChatOptions
from lorewell.agent.transcript import Fields
from lorewell.client import AsyncLorewell, Lorewell
from lorewell.core.prompt.block_tags import without_echo
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.schemas.base import digest
from lorewell.schemas.errors import InvalidInputError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.recall.where import Where

__all__ = ["LorewellMemory"]


@dataclass
class _Run:
    has_begun: bool = False
    labels: Fields | None = None
    """None if the run publishes nothing."""
    blocks: Blocks | None = None
    unsent: list[Fields] = field(default_factory=list)
    sending: Future[None] | None = None
    reply_to: str | None = None


@dataclass
class LorewellMemory(AbstractCapability[Any]):
    """Tells the model what is remembered of the run's user, and publishes the run's turns.

    The user is `user_id`, which may be a function of the run's context, or else the `user_id` of
    `Agent.run`. With `read_only` nothing is published, which suits an agent that is prompted by
    another. The other arguments are those of `wrap`, and a failure of memory stops no run.
    """

    well: Lorewell | AsyncLorewell
    _: KW_ONLY
    user_id: str | Callable[[RunContext[Any]], str | None] | None = None
    read_only: bool = False
    agent_id: str | None = None
    project: str | None = None
    metadata: Mapping[str, JsonValue] | None = None
    where: Where | None = None
    spaces: Sequence[str] | None = None
    budget: int = BUDGET
    k: int | None = None
    timeout: float = TIMEOUT
    publish: Callable[[Fields], object] | None = None
    on_error: Callable[[Exception], None] | None = None
    tenant: str = DEFAULT_TENANT

    _run: ClassVar[CapabilityState[_Run]] = CapabilityState(_Run)

    def __post_init__(self) -> None:
        names = ChatOptions.model_fields.keys() - {"session_id"}
        options = checked(ChatOptions, **{name: getattr(self, name) for name in names})
        self._memory = ChatMemory(self.well, options, self.publish, self.on_error)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec cannot hold a client."""

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Recalls once for a run, so that its steps share a prefix in the provider's cache."""
        run = self._run(ctx)
        if not run.has_begun:
            run.has_begun = True
            await self._begin(ctx, run)
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """What this hook adds stays out of the history, where it would outlive an erasure."""
        if not (blocks := self._run(ctx).blocks):
            return request_context
        parameters = request_context.model_request_parameters
        if blocks.standing:
            standing = InstructionPart(blocks.standing, dynamic=True)
            parts = [*(parameters.instruction_parts or ()), standing]
            parameters = replace(parameters, instruction_parts=parts)
        messages = _with_block(request_context.messages, blocks.passing, ctx)
        return replace(request_context, messages=messages, model_request_parameters=parameters)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Sends the user's turns now, because a tool may fail or the run be cancelled."""
        run = self._run(ctx)
        if run.unsent:
            run.sending, run.unsent = self._memory.outbox.send(run.unsent), []
        return response

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        run = self._run(ctx)
        if run.labels is None:
            return result
        events = list(run.unsent)
        replies = [it for it in result.new_messages() if isinstance(it, ModelResponse)]
        if replies and (text := replies[-1].text or "").strip():
            event = _event(digest(ctx.run_id, length=32), "assistant", text, datetime.now(UTC))
            links = {"reply_to": run.reply_to, "recall_id": run.blocks and run.blocks.recall_id}
            events.append(run.labels | event | links | self._memory.reply_metadata(ctx.run_id))
        await asyncio.to_thread(self._memory.calls.finish, "Publishing", run.sending)
        await asyncio.to_thread(self._memory.publish, events)
        return result

    async def _begin(self, ctx: RunContext[Any], run: _Run) -> None:
        try:
            scope = self._scope(ctx)
        except InvalidInputError as error:
            self._memory.calls.report("Memory", error)
            return
        turns = list(_turns(ctx))
        messages = [{"role": it["role"], "content": it["content"]} for it in turns]
        run.blocks = await asyncio.to_thread(self._memory.brief, scope, messages)
        if self.read_only:
            return
        run.labels = self._memory.labels(scope) | {"session_id": ctx.conversation_id}
        for turn in turns:
            if turn["role"] == "assistant":
                run.unsent = []  # An earlier run has published what was answered.
            else:
                run.unsent.append(run.labels | turn)
                run.reply_to = str(turn["event_id"])

    def _scope(self, ctx: RunContext[Any]) -> Scope:
        given = self.user_id(ctx) if callable(self.user_id) else self.user_id
        if (user_id := ctx.user_id if self.user_id is None else given) is None:
            raise InvalidInputError("No user is named. Give the run or the capability a user_id.")
        return checked(Scope, tenant=self.tenant, user_id=user_id)


def _turns(ctx: RunContext[Any]) -> Iterator[Fields]:
    for message in ctx.messages:
        if isinstance(message, ModelResponse):
            yield {"role": "assistant", "content": message.text or ""}
            continue
        for at, part in _typed(message, ctx):
            if text := _words(part):
                event_id = digest(ctx.conversation_id, part.timestamp, at, text, length=32)
                yield _event(event_id, "user", text, part.timestamp)


def _typed(request: ModelRequest, ctx: RunContext[Any]) -> list[tuple[int, UserPromptPart]]:
    """The user's own parts, with their places. A tool's result may bring parts of that type too."""
    has_results = any(isinstance(part, BaseToolReturnPart) for part in request.parts)
    return [
        (at, part)
        for at, part in enumerate(request.parts)
        if isinstance(part, UserPromptPart) and (not has_results or part.content == ctx.prompt)
    ]


def _words(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = (item.content if isinstance(item, TextContent) else item for item in items)
    return without_echo("\n".join(text for text in texts if isinstance(text, str)))


def _event(event_id: str, role: str, text: str, at: datetime) -> Fields:
    return {"event_id": event_id, "role": role, "content": text, "occurred_at": at.isoformat()}


def _with_block(
    messages: Sequence[ModelMessage], block: str, ctx: RunContext[Any]
) -> list[ModelMessage]:
    """A copy in which the block opens the user's last turn, or if there is none, is that turn."""
    woven = list(messages)
    if not block:
        return woven
    for place, message in reversed([*enumerate(woven)]):
        if isinstance(message, ModelRequest) and (typed := _typed(message, ctx)):
            parts, (at, part) = list(message.parts), typed[-1]
            own = part.content
            content = f"{block}\n\n{own}" if isinstance(own, str) else [block, *own]
            parts[at] = replace(part, content=content)
            woven[place] = replace(message, parts=parts)
            return woven
    return [*woven, ModelRequest([UserPromptPart(block)])]
