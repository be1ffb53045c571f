"""An agent that thinks, calls the memory tools and answers."""

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictInt, StrictStr

from lorewell.agent.dialects import Dialect, Native, Tagged
from lorewell.agent.toolbox import Toolbox
from lorewell.client import Lorewell
from lorewell.context import BudgetError
from lorewell.context.methods import counter_of
from lorewell.context.prompting import memory_share, size
from lorewell.infra.llm.tool_model import Chat, NoToolsError
from lorewell.schemas.api.agent import ModelReply, Run, Step, ToolResult
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Name, Project, Scope
from lorewell.schemas.recall.context import Message, SessionState, ToolCall
from lorewell.schemas.recall.prompt import Prompt
from lorewell.settings import read_settings
from lorewell.wiring import llm_client

Calls = Literal["auto", "native", "tags"]

SYSTEM = (
    "You are a helpful assistant with a long-term memory of this user. What they say is remembered"
    " without your help. Use a tool to look something up, or when they ask you to remember, correct"
    " or forget something."
)
_ANSWER_NOW = "Answer the user now, without tools."
_CALLS_A_STEP = 4
_STEPS_SHARE = 0.25


class _Options(Frozen):
    system: Annotated[StrictStr, Field(pattern=r"\S")]
    calls: Calls
    budget: Annotated[StrictInt, Field(ge=2_000)]
    max_steps: Annotated[StrictInt, Field(gt=0)]
    max_tokens: Annotated[StrictInt, Field(gt=0)]
    session_id: Name
    project: Project | None


class Agent:
    """One conversation with one user, for one thread at a time.

    No request is larger than `budget` tokens, tools included. `settings` are the `LOREWELL_LLM_*`
    variables in lower case, such as `llm_url` and `llm_model`.
    """

    def __init__(
        self,
        well: Lorewell,
        *,
        user_id: str,
        system: str = SYSTEM,
        calls: Calls = "auto",
        budget: int = 8_000,
        max_steps: int = 6,
        max_tokens: int = 1_024,
        read_only: bool = False,
        session_id: str | None = None,
        project: str | None = None,
        state: SessionState | str | bytes | None = None,
        tenant: str = DEFAULT_TENANT,
        **settings: object,
    ) -> None:
        self._options = checked(
            _Options,
            system=system,
            calls=calls,
            budget=budget,
            max_steps=max_steps,
            max_tokens=max_tokens,
            session_id=session_id or uuid.uuid4().hex,
            project=project,
        )
        self._well, self._scope = well, checked(Scope, tenant=tenant, user_id=user_id)
        self._chat = _chat(settings)
        self._counter = counter_of(well)
        # Native definitions are the larger, so the room left for the prompt suits either dialect.
        offered = Toolbox(well, user_id=user_id, read_only=read_only).definitions
        self._room = int((1 - _STEPS_SHARE) * budget) - self._counter.count(json.dumps(offered))
        self.session = well.session(
            max(self._room - memory_share(self._room), 1), pinned=system, state=state
        )
        self.tools = Toolbox(
            well,
            user_id=user_id,
            session=self.session,
            read_only=read_only,
            project=project,
            tenant=tenant,
        )
        self._dialect: Dialect = (Tagged if calls == "tags" else Native)(self.tools.definitions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection to the LLM. The store stays open."""
        self._chat.close()

    def say(self, text: str) -> Run:
        """Answers one message from the user, and stores both as events."""
        if not (isinstance(text, str) and text.strip()):
            raise InvalidInputError("Say something.")
        self._note("user", text)
        # Stored first, so that an LLM failure loses nothing and the prompt has this turn's facts.
        asked = self._publish(role="user", content=text)
        prompt, steps, answer = self._prompt(), list[Step](), None
        while answer is None and len(steps) < self._options.max_steps:
            is_last = len(steps) + 1 == self._options.max_steps
            said, tokens = self._ask(prompt, steps, is_last)
            results = () if is_last else self._act(said.calls, steps)
            steps.append(Step(thought=said.thought, results=results, prompt_tokens=tokens))
            if any(result.changed for result in results):
                prompt = self._prompt()
            if said.text and not results:
                answer = said.text
        if answer:
            self._note("assistant", answer)
        event_id = self._publish(
            role="assistant",
            content=answer,
            reply_to=asked,
            recall_id=prompt.recall_id,
            metadata={"steps": [[_trace(it) for it in step.results] for step in steps]},
        )
        return Run(answer=answer, steps=tuple(steps), event_id=event_id)

    def _ask(self, prompt: Prompt, steps: Sequence[Step], is_last: bool) -> tuple[ModelReply, int]:
        messages, tokens = self._request(prompt, steps, is_last)
        try:
            said = self._chat.reply(
                messages, self._dialect.tools, self._options.max_tokens, may_call=not is_last
            )
        except NoToolsError:
            if self._options.calls != "auto":
                raise
            self._dialect = Tagged(self.tools.definitions)
            return self._ask(prompt, steps, is_last)
        return self._dialect.read(said), tokens

    def _request(
        self, prompt: Prompt, steps: Sequence[Step], is_last: bool
    ) -> tuple[list[Message], int]:
        """The prompt with as many of the newest tool results as fit, and its size in tokens."""
        dialect, budget = self._dialect, self._options.budget
        tools = self._counter.count(json.dumps(dialect.tools)) if dialect.tools else 0
        shown = [step.results for step in steps if step.results]
        while True:
            messages = dialect.frame(prompt.messages)
            messages += [message for results in shown for message in dialect.record(results)]
            if is_last and steps:
                last = messages[-1]
                messages[-1] = {**last, "content": f"{last['content']}\n\n{_ANSWER_NOW}"}
            if (tokens := tools + size(messages, self._counter)) <= budget:
                return messages, tokens
            if not shown:
                raise BudgetError(tokens, budget)
            shown = [*filter(None, [shown[0][1:], *shown[1:]])]

    def _act(self, calls: Sequence[ToolCall], steps: Sequence[Step]) -> tuple[ToolResult, ...]:
        earlier = [result for step in steps for result in step.results]
        results: list[ToolResult] = []
        for call in calls[:_CALLS_A_STEP]:
            made = (it.call for it in (*earlier, *results) if it.changed)
            # A model that is stuck repeats itself, and each repeat would need an undo of its own.
            if any((it.name, it.arguments) == (call.name, call.arguments) for it in made):
                text = "Error: this is done already."
                results.append(ToolResult(call=call, text=text, status="refused"))
            else:
                results.append(self.tools.call(call.name, call.arguments, call_id=call.id))
        return tuple(results)

    def _prompt(self) -> Prompt:
        user_id, tenant = self._scope.user_id, self._scope.tenant
        return self._well.prompt(
            self.session,
            user_id=user_id,
            budget=self._room,
            project=self._options.project,
            tenant=tenant,
        )

    def _note(self, role: str, text: str) -> None:
        """Adds a turn to the session. If room is short, only the user's turn is kept whole."""
        message = {"role": role, "content": text}
        with suppress(BudgetError):
            self.session.add(message)
            return
        self.session.add(message, recent=1 if role == "user" else 0)

    def _publish(self, **fields: object) -> str:
        event_id = uuid.uuid4().hex
        known = self._options.model_dump(include={"session_id", "project"}) | {"event_id": event_id}
        self._well.ingest([{**self._scope.model_dump(), **known, **fields}])
        return event_id


def _chat(settings: dict[str, object]) -> Chat:
    chat = llm_client(Chat, read_settings(**settings))
    if chat is None:
        raise InvalidInputError(
            "An agent needs a chat model. Set LOREWELL_LLM_URL and LOREWELL_LLM_MODEL."
        )
    return chat


def _trace(result: ToolResult) -> JsonValue:
    """A record of a call. It omits the arguments, which may quote a memory that is later erased."""
    return {"tool": result.call.name[:64], "status": result.status, "change_id": result.change_id}
