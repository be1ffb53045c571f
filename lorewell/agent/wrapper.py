"""Memory for a product's own `openai` client: recall before each call, and events after it."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime

from pydantic import JsonValue

from lorewell.agent.chat_memory import BUDGET, TIMEOUT, ChatMemory, ChatOptions
from lorewell.agent.held_turns import HeldTurns
from lorewell.agent.openai_requests import ChatRequest, ResponsesRequest
from lorewell.agent.transcript import Fields, Openings, Transcript
from lorewell.client import AsyncLorewell, Lorewell
from lorewell.infra.llm.openai_hooks import Client, hooked
from lorewell.infra.llm.openai_replies import Request
from lorewell.infra.process_life import PerProcess
from lorewell.schemas.errors import InvalidInputError, LorewellError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Name, Scope
from lorewell.schemas.recall.where import Where

# For the whole process, because a product may wrap its client anew for each request.
_held = PerProcess(HeldTurns)


class _Options(ChatOptions):
    user_id: Name | int | None
    tenant: Name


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
    budget: int = BUDGET,
    k: int | None = None,
    timeout: float = TIMEOUT,
    publish: Callable[[Fields], object] | None = None,
    on_error: Callable[[Exception], None] | None = None,
    tenant: str = DEFAULT_TENANT,
) -> Client:
    """A copy of an `OpenAI` or `AsyncOpenAI` whose chat completions and responses remember.

    Threads may share it. With no `user_id`, a call's own `user` or `safety_identifier` says whose
    it is. Memories add `budget` tokens at most. `publish` takes each event in place of the store,
    as `Publisher.publish` does. A failure of memory is logged and goes to `on_error`, and the call
    goes on without it. `project` and `metadata` are set on the events, and `project` and `where`
    narrow the memories. `spaces` is as in `prompt`.
    """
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
    memory, openings = ChatMemory(well, options, publish, on_error), Openings()
    return hooked(
        client,
        chat=lambda request: _Exchange(memory, options, openings, ChatRequest(request)),
        responses=lambda request: _Exchange(memory, options, openings, ResponsesRequest(request)),
    )


class _Exchange:
    """One call: adds memories to its request, and stores its turns as events."""

    def __init__(
        self, memory: ChatMemory, options: _Options, openings: Openings, call: ChatRequest
    ) -> None:
        self.request = call.arguments
        self._memory, self._call = memory, call
        self._transcript: Transcript | None = None
        self._recall_id: str | None = None
        self._sending: list[Future[None] | None] = []
        try:
            self._scope, messages = _scope(options, call.arguments), call.read()
        except LorewellError as error:
            memory.calls.report("Memory", error)
            return
        labels, now, after = memory.labels(self._scope), datetime.now(UTC), call.follows
        if call.conversation:
            labels.setdefault("session_id", call.conversation)
            # The provider adds each call that it accepts to the conversation, so none is a retry.
            after = now.isoformat()
        earlier = _held.get().get(self._scope, call.conversation or call.follows)
        self._transcript = Transcript(messages, labels, now, openings, after, earlier.asked_id)
        self._messages = [*earlier.turns, *messages]
        blocks = memory.brief(self._scope, self._messages)
        self._recall_id = blocks.recall_id if blocks else None
        self.request = call.around(blocks) if blocks else call.arguments

    def accepted(self) -> None:
        """Sends the user's turns now, because the reply may never be read."""
        if self._transcript:
            self._sending.append(self._memory.outbox.send(self._transcript.asked))
            self._transcript.asked = []

    def answered(self, text: str, response_id: str | None) -> None:
        name = self._call.conversation or response_id
        if self._transcript and name and self._call.may_be_continued:
            turns = [*self._messages, {"role": "assistant", "content": text}]
            _held.get().put(self._scope, name, turns, self._transcript.reply_to)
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
            events.append(answer | self._memory.reply_metadata(response_id))
        return events


def _scope(options: _Options, request: Request) -> Scope:
    named = (options.user_id, request.get("user"), request.get("safety_identifier"))
    for user_id in named:
        if isinstance(user_id, str | int):
            return checked(Scope, tenant=options.tenant, user_id=user_id)
    raise InvalidInputError("No user is named. Give `wrap` a user_id, or the call a `user`.")
