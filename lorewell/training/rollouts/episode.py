"""Plays one episode: a policy's attempt at a task, with the real tools on a real store."""

import uuid
from collections.abc import Sequence
from typing import Protocol

from lorewell.agent.dialects import Definition, Native
from lorewell.agent.toolbox import Toolbox
from lorewell.agent.tools import RetrieveMemory
from lorewell.client import Lorewell
from lorewell.schemas.api.agent import ModelReply, ToolResult
from lorewell.schemas.recall.context import Message, ToolCall
from lorewell.schemas.training.rollouts import Move, Reward, Stage, Task
from lorewell.training.rollouts.reward import Outcome, reward

SYSTEM = """\
You are a helpful assistant. Reply briefly. This chat will be forgotten: only what you store with \
your tools lasts. Store each lasting fact about the user by itself, keep it up to date, and store \
nothing else. Look in your memory before you answer a question about them. When the context is \
full its oldest turns are lost, so tidy it in time, and keep what the user needs for this chat.
The context holds {used} of {window} tokens."""

_STEPS_A_TURN = 4
_CALLS_A_STEP = 4
# A session that reached its own budget would compact itself, which is the policy's job here.
_UNREACHED_BUDGET = 10**9


class Policy(Protocol):
    def act(self, messages: Sequence[Message], tools: Sequence[Definition]) -> ModelReply:
        """Calls tools or replies, given just what a chat model would be sent."""


def definitions(well: Lorewell) -> list[Definition]:
    """The tools as every episode offers them."""
    return Toolbox(well, user_id="anyone", session=well.session()).definitions


def play(well: Lorewell, task: Task, policy: Policy) -> tuple[list[Move], Reward]:
    """Each play has a new user, and publishes no event: only the policy's calls store anything."""
    episode = _Episode(well, task.window, policy)
    for text in task.conversation:
        episode.take_turn("conversation", text)
    episode.restart()
    for text in task.distractors:
        episode.take_turn("distractors", text)
    answer = episode.take_turn("question", task.question)
    return episode.moves, reward(task, episode.outcome(answer))


class _Episode:
    def __init__(self, well: Lorewell, window: int, policy: Policy) -> None:
        self._well, self._window, self._policy = well, window, policy
        self._user_id = uuid.uuid4().hex
        self._dialect = Native(definitions(well))
        self._overflows = self._calls = self._unanswered = 0
        self.moves: list[Move] = []
        self.restart()

    def restart(self, kept: Sequence[Message] = ()) -> None:
        self._session = self._well.session(_UNREACHED_BUDGET)
        self._session.add(kept)
        self._tools = Toolbox(self._well, user_id=self._user_id, session=self._session)

    def take_turn(self, stage: Stage, text: str) -> str:
        """As in the agent loop, calls and their results are shown only until the turn's reply."""
        self._add_user_turn(text)
        exchanges: list[Message] = []
        for _ in range(_STEPS_A_TURN):
            prompt = (self._system(), *self._session.context.messages, *exchanges)
            said = self._policy.act(prompt, self._dialect.tools)
            if said.calls:
                results = self._run(said.calls, len(exchanges))
                asking, *answers = self._dialect.record(results)
                refused = any(result.status != "done" for result in results)
                self.moves.append(Move(stage=stage, prompt=prompt, reply=asking, refused=refused))
                exchanges += [asking, *answers]
                continue
            reply = {"role": "assistant", "content": said.text}
            self.moves.append(Move(stage=stage, prompt=prompt, reply=reply))
            if said.text.strip():
                self._session.add(reply)
                return said.text
            break
        self._unanswered += 1
        return ""

    def outcome(self, answer: str) -> Outcome:
        _, *shown = self.moves[-1].prompt
        # Only what retrieve_memory returned counts: other tools can be made to echo a guess.
        calls = (call for message in shown for call in message.get("tool_calls", ()))
        lookups = {call["id"] for call in calls if call["function"]["name"] == RetrieveMemory.name}
        return Outcome(
            answer=answer,
            context="\n".join(it["content"] for it in shown if it["role"] != "tool"),
            retrieved="\n".join(it["content"] for it in shown if it.get("tool_call_id") in lookups),
            memories=[fact.text for fact in self._well.facts(user_id=self._user_id)],
            overflows=self._overflows,
            calls=self._calls,
            unanswered=self._unanswered,
        )

    def _add_user_turn(self, text: str) -> None:
        """Adds the user's turn, and drops the oldest past the window, as a naive host would."""
        context = self._session.add({"role": "user", "content": text})
        self._overflows += context.tokens > self._window
        while context.tokens > self._window and len(context.segments) > 1:
            self.restart(context.messages[1:])
            context = self._session.context

    def _system(self) -> Message:
        used = self._session.context.tokens
        return {"role": "system", "content": SYSTEM.format(used=used, window=self._window)}

    def _run(self, calls: Sequence[ToolCall], first: int) -> list[ToolResult]:
        """Calls are numbered anew, so that the same choice reads the same in any rollout."""
        self._calls += len(calls)
        return [
            self._tools.call(call.name, call.arguments, call_id=f"call_{number}")
            for number, call in enumerate(calls[:_CALLS_A_STEP], first)
        ]
