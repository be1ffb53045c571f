"""The configured LLM as a policy."""

from collections.abc import Sequence

from lorewell.agent.dialects import Definition, Native, Tagged
from lorewell.infra.llm.meter import Meter
from lorewell.infra.llm.tool_model import Chat, NoToolsError
from lorewell.schemas.api.agent import ModelReply, ToolResult
from lorewell.schemas.recall.context import Message, ToolCall

_REPLY_TOKENS = 1_024


class Sampled:
    """Offers the tools natively, or as tags once the server has refused that."""

    def __init__(self, chat: Chat, meter: Meter, temperature: float) -> None:
        self._chat, self._meter, self._temperature = chat, meter, temperature
        self._is_native = True

    def act(self, messages: Sequence[Message], tools: Sequence[Definition]) -> ModelReply:
        if self._is_native:
            try:
                return Native(tools).read(self._ask(messages, tools))
            except NoToolsError:
                self._is_native = False
        dialect = Tagged(tools)
        return dialect.read(self._ask(_in_tags(messages, dialect), ()))

    def _ask(self, messages: Sequence[Message], tools: Sequence[Definition]) -> ModelReply:
        return self._chat.reply(
            messages,
            tools,
            _REPLY_TOKENS,
            may_call=True,
            temperature=self._temperature,
            meter=self._meter,
        )


def _in_tags(messages: Sequence[Message], dialect: Tagged) -> list[Message]:
    texts = {it["tool_call_id"]: it["content"] for it in messages if it["role"] == "tool"}
    spoken = [it for it in messages if it["role"] != "tool" and "tool_calls" not in it]
    tagged = dialect.frame(spoken)
    for asking in (it for it in messages if "tool_calls" in it):
        calls = (ToolCall(id=call["id"], **call["function"]) for call in asking["tool_calls"])
        tagged += dialect.record([ToolResult(call=call, text=texts[call.id]) for call in calls])
    return tagged
