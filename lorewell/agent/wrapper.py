"""Memory for a product's own `openai` client: recall before each call, and events after it."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, SkipValidation, StrictInt

from lorewell.agent.best_effort import BestEffortCalls
from lorewell.agent.outbox import Outbox
from lorewell.agent.transcript import Fields, Openings, Transcript
from lorewell.client import AsyncLorewell, Lorewell
from lorewell.context.briefing import memory_blocks
from lorewell.context.methods import counter_of
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.infra.llm.openai_hooks import Client, hooked
from lorewell.infra.llm.openai_replies import Request
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, LorewellError, TransientError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Name, Project, Scope
from lorewell.schemas.recall.context import Message
from lorewell.schemas.recall.where import Where, conditions_of


class _Options(Frozen):
    user_id: Name | int | None
    tenant: Name
    session_id: Name | None
    agent_id: Name | None
    project: Project | None
    metadata: dict[str, JsonValue] | None
    where: SkipValidation[Where | None]
    spaces: tuple[Name, ...] | None
    budget: Annotated[StrictInt, Field(ge=0)]
    k: Annotated[StrictInt, Field(ge=0)] | None
    timeout: Annotated[float, Field(gt=0, le=3_600)]


def wrap(
    client: Client,
    well: Lorewell | AsyncLorewell,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    agent_id: str | None = None,
    project: str | None = None,
    metadata: Mapping[str, JsonValue] | None = None,
    where: Where | None = None,
    spaces: Iterable[str] | None = None,
    budget: int = 1_000,
    k: int | None = None,
    timeout: float = 5,
    publish: Callable[[Fields], object] | None = None,
    on_error: Callable[[Exception], None] | None = None,
    tenant: str = DEFAULT_TENANT,
) -> Client:
    """A copy of an `OpenAI` or `AsyncOpenAI` whose chat completions remember. Threads may share it.

    With no `user_id`, a call's own `user` or `safety_identifier` says whose it is. Memories add
    `budget` tokens at most. `publish` takes each event in place of the store, as
    `Publisher.publish` does. A failure of memory is logged and goes to `on_error`, and the call
    goes on without it. `project` and `metadata` are set on the events, and `project` and `where`
    narrow the memories. `spaces` is as in `prompt`.
    """
    conditions_of(where)  # Refused now: in a call, it would only leave the chat without memory.
    options = checked(
        _Options,
        user_id=user_id,
        tenant=tenant,
        session_id=session_id,
        agent_id=agent_id,
        project=project,
        metadata=metadata,
        where=where,
        spaces=spaces,
        budget=budget,
        k=k,
        timeout=timeout,
    )
    store = well._well if isinstance(well, AsyncLorewell) else well
    memory = _Memory(store, options, BestEffortCalls(timeout, on_error), publish)
    return hooked(client, lambda request: _Exchange(memory, request))


class _Memory:
    """Recalls and stores events for one wrapped client. All of its calls share this object."""

    def __init__(
        self,
        well: Lorewell,
        options: _Options,
        calls: BestEffortCalls,
        publish: Callable[[Fields], object] | None,
    ) -> None:
        self.options, self.calls, self.openings = options, calls, Openings()
        self.outbox = Outbox(well, calls, publish)
        self._well = well

    def brief(self, scope: Scope, messages: list[Message]) -> Blocks | None:
        def work() -> Blocks:
            well, options, count = self._well, self.options, counter_of(self._well).count
            return memory_blocks(
                well,
                scope,
                messages,
                options.budget,
                count,
                k=options.k,
                agent_id=options.agent_id,
                where=options.where,
                project=options.project,
                spaces=options.spaces,
            )

        return self.calls.finish("Recall", self.calls.start("Recall", work))


class _Exchange:
    """One chat call: adds memories to its request, and stores its turns as events."""

    def __init__(self, memory: _Memory, request: Request) -> None:
        self.request = request
        self._memory = memory
        self._transcript: Transcript | None = None
        self._recall_id: str | None = None
        self._sending: list[Future[None] | None] = []
        if not isinstance(given := request.get("messages"), Iterable):
            return  # The SDK raises its own error for this.
        # An iterator can be read only once.
        self.request = request = request | {"messages": list(given)}
        try:
            scope, messages = _scope(memory.options, request), _plain(request["messages"])
        except LorewellError as error:
            memory.calls.report("Memory", error)
            return
        self.request = request | {"messages": messages}
        labels = {"session_id", "agent_id", "project", "metadata"}
        common = memory.options.model_dump(include=labels, exclude_none=True) | scope.model_dump()
        self._transcript = Transcript(messages, common, datetime.now(UTC), memory.openings)
        if blocks := memory.brief(scope, messages):
            for problem in blocks.problems:
                memory.calls.report("Shared memory", TransientError(problem))
            self._recall_id = blocks.recall_id
            self.request = request | {"messages": blocks.around(messages)}

    def accepted(self) -> None:
        """Sends the user's turns now, because the reply may never be read."""
        if self._transcript:
            self._sending.append(self._memory.outbox.send(self._transcript.asked))
            self._transcript.asked = []

    def answered(self, text: str, response_id: str | None) -> None:
        # Wait, so that the next call can recall this one.
        for call in (*self._sending, self._memory.outbox.send(self._events(text, response_id))):
            self._memory.calls.finish("Publishing", call)

    def abandoned(self, text: str, response_id: str | None) -> None:
        if events := self._events(text, response_id):
            self._memory.outbox.leave(events)

    def _events(self, text: str, response_id: str | None) -> list[Fields]:
        if not self._transcript:
            return []
        events = list(self._transcript.asked)
        if text.strip():
            answer = self._transcript.answer(text, self._recall_id, datetime.now(UTC))
            # The response id is the only id that the product sees, so feedback can target it.
            own = {"response_id": response_id} if response_id else {}
            events.append(answer | {"metadata": {**(self._memory.options.metadata or {}), **own}})
        return events


def _scope(options: _Options, request: Request) -> Scope:
    named = (options.user_id, request.get("user"), request.get("safety_identifier"))
    for user_id in named:
        if isinstance(user_id, str | int):
            return checked(Scope, tenant=options.tenant, user_id=user_id)
    raise InvalidInputError("No user is named. Give `wrap` a user_id, or the call a `user`.")


def _plain(messages: Iterable[object]) -> list[Message]:
    """The messages as plain dicts, as the SDK would send them. Iterable contents become lists."""
    plain = []
    for given in messages:
        if isinstance(given, BaseModel):
            unsent = getattr(given, "__api_exclude__", None)
            given = given.model_dump(
                mode="json", exclude_unset=True, exclude=unsent, warnings=False
            )
        if not (isinstance(given, Mapping) and "role" in given):
            raise InvalidInputError("A message is an object with a role.")
        message = dict(given)
        if not isinstance(content := message.get("content"), str | None):
            if isinstance(content, Mapping) or not isinstance(content, Iterable):
                raise InvalidInputError("A message's content is text or a list of parts.")
            message["content"] = list(content)
        plain.append(message)
    return plain
