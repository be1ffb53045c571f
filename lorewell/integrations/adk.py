"""Memory for Google's Agent Development Kit, as a memory service. It needs the `adk` extra."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

from google.adk.agents import InvocationContext
from google.adk.events import Event, get_active_events
from google.adk.memory import BaseMemoryService
from google.adk.memory.base_memory_service import SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.plugins import BasePlugin
from google.adk.sessions import Session
from google.genai.types import Content, Part
from pydantic import JsonValue

from lorewell.agent.chat_memory import BUDGET, TIMEOUT, ChatMemory, ChatOptions
from lorewell.agent.transcript import Fields
from lorewell.client import AsyncLorewell, Lorewell
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.core.prompt.rollups import sections
from lorewell.core.prompt.story import dated, in_order
from lorewell.schemas.errors import InvalidInputError, NotFoundError, checked
from lorewell.schemas.events.event import Scope
from lorewell.schemas.recall.where import Where

__all__ = ["LorewellMemoryService"]

# `preload_memory` puts the entries between these tags, which remembered text must not close.
_TAG = re.compile(r"<(?=\s*/?\s*PAST_CONVERSATIONS)", re.IGNORECASE)


class LorewellMemoryService(BaseMemoryService):  # type: ignore[misc]
    """ADK keeps apps apart, so an app's name is its tenant, unless `tenant` names one for all.

    The other arguments are those of `wrap`. `timeout`, `publish` and `on_error` concern `plugin`,
    which stops no run. The service's own methods wait, and raise as the client's do.
    """

    def __init__(
        self,
        well: Lorewell | AsyncLorewell,
        *,
        tenant: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, JsonValue] | None = None,
        where: Where | None = None,
        spaces: Sequence[str] | None = None,
        budget: int = BUDGET,
        k: int | None = None,
        timeout: float = TIMEOUT,
        publish: Callable[[Fields], object] | None = None,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        options = checked(
            ChatOptions,
            project=project,
            metadata=metadata,
            where=where,
            spaces=spaces,
            budget=budget,
            k=k,
            timeout=timeout,
        )
        self._memory = ChatMemory(well, options, publish, on_error)
        self._tenant = tenant
        self.plugin = _Publishing(self._publish_run)
        """For an app's `plugins`: publishes each run's turns, which ADK itself never does."""

    async def add_session_to_memory(self, session: Session) -> None:
        await self.add_events_to_memory(
            app_name=session.app_name,
            user_id=session.user_id,
            events=session.events,
            session_id=session.id,
        )

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Events keep their ids, so those that were added before are not stored again."""
        turns = self._turns(self._scope(app_name, user_id), session_id, events, custom_metadata)
        report = await asyncio.to_thread(self._memory.well.ingest, turns)
        if report.rejections:
            raise InvalidInputError(f"An event became a dead letter: {report.rejections[0].cause}")

    async def add_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Stores each entry's text as a fact."""
        if custom_metadata or any(entry.custom_metadata for entry in memories):
            raise InvalidInputError("A fact takes no custom_metadata. Use add_events_to_memory.")
        scope, project = self._scope(app_name, user_id), self._memory.options.project
        for entry in memories:
            await asyncio.to_thread(
                self._memory.well.add, _words(entry.content), project=project, **scope.model_dump()
            )

    async def search_memory(
        self, *, app_name: str, user_id: str, query: str
    ) -> SearchMemoryResponse:
        """What a prompt would hold: the standing facts, then the recalled items, oldest first."""
        scope, asked = self._scope(app_name, user_id), {"role": "user", "content": query}
        blocks = await asyncio.to_thread(self._memory.recall, scope, [asked])
        return SearchMemoryResponse(memories=list(_entries(blocks)))

    async def delete_memory(
        self, *, app_name: str, user_id: str, memory_id: str | None = None
    ) -> None:
        """Hides it, as `delete` does. As in ADK's own service, an unknown id changes nothing."""
        scope = self._scope(app_name, user_id)
        if memory_id:
            with suppress(NotFoundError):
                await asyncio.to_thread(self._memory.well.delete, memory_id, **scope.model_dump())

    def _scope(self, app_name: str, user_id: str) -> Scope:
        tenant = app_name if self._tenant is None else self._tenant
        return checked(Scope, tenant=tenant, user_id=user_id)

    def _publish_run(self, session: Session, invocation_id: str) -> None:
        try:
            scope = self._scope(session.app_name, session.user_id)
        except InvalidInputError as error:
            self._memory.calls.report("Publishing", error)
            return
        own = [event for event in session.events if event.invocation_id == invocation_id]
        self._memory.publish(self._turns(scope, session.id, own))

    def _turns(
        self,
        scope: Scope,
        session_id: str | None,
        events: Sequence[Event],
        metadata: Mapping[str, object] | None = None,
    ) -> list[Fields]:
        labels = self._memory.labels(scope) | {"session_id": session_id or None}
        labels["metadata"] = {**(self._memory.options.metadata or {}), **(metadata or {})}
        return [labels | turn for it in get_active_events(list(events)) if (turn := _turn(it))]


class _Publishing(BasePlugin):  # type: ignore[misc]
    def __init__(self, publish: Callable[[Session, str], None]) -> None:
        super().__init__(name="lorewell")
        self._publish = publish

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        # In the run of an agent that is another's tool, the "user" is that other agent.
        if invocation_context._parent_invocation_id is None:
            session, run = invocation_context.session, invocation_context.invocation_id
            await asyncio.to_thread(self._publish, session, run)


def _turn(event: Event) -> Fields | None:
    is_user = event.author == "user"
    # A workflow hands one node's output to the next as the user's.
    if event.partial or (is_user and event.node_info.path):
        return None
    speech = event.input_transcription if is_user else event.output_transcription
    if not (text := _words(event.content) or (speech and speech.text)):
        return None
    return {
        "event_id": event.id,
        "role": "user" if is_user else "assistant",
        "content": text,
        "occurred_at": datetime.fromtimestamp(event.timestamp, UTC).isoformat(),
    }


def _words(content: Content | None) -> str:
    parts = (content and content.parts) or ()
    return "\n".join(part.text for part in parts if part.text and not part.thought).strip()


def _entries(blocks: Blocks) -> Iterator[MemoryEntry]:
    for fact in (each.fact for each in (*blocks.instructions, *blocks.profile)):
        day = None if fact.misdated else fact.last_confirmed.date()
        yield _entry(dated(day, fact.text), day, fact.id, fact.metadata)
    for learnt in (*blocks.learnt_instructions, *blocks.lessons):
        yield _entry(dated(learnt.learnt_on, learnt.text, learnt.kind), learnt.learnt_on)
    for item in in_order([*blocks.updates, *blocks.recalled]):
        yield _entry(item.line, item.said_on, item.id, item.metadata)
    for space in dict.fromkeys(item.space for item in blocks.shared):
        # With no ids, as `delete_memory` does not reach a space.
        for item in in_order(each for each in blocks.shared if each.space == space):
            yield _entry(item.line, item.said_on, metadata=item.metadata)
    for question in blocks.questions:
        yield _entry(dated(question.said_on, question.text, "ask the user"), question.said_on)
    for rollup in blocks.rollups:
        yield _entry("\n".join(sections([rollup])), None)


def _entry(
    line: str,
    day: date | None,
    memory_id: str | None = None,
    metadata: Mapping[str, JsonValue] | None = None,
) -> MemoryEntry:
    return MemoryEntry(
        id=memory_id,
        content=Content(parts=[Part(text=_TAG.sub("&lt;", line.removeprefix("- ")))]),
        timestamp=day.isoformat() if day else None,
        custom_metadata=dict(metadata or {}),
    )
