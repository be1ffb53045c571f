"""A chat model behind any OpenAI-compatible server, asked for a reply or tool calls."""

import json
import uuid
from collections.abc import Iterator, Sequence

from lorewell.infra.llm.json_reply import Json, Reply
from lorewell.infra.llm.meter import Meter, overestimate_tokens
from lorewell.infra.llm.openai_server import OpenAIServer, OutageError, RefusedError
from lorewell.schemas.api.agent import ModelReply
from lorewell.schemas.errors import LLMReplyError, LLMUnavailableError
from lorewell.schemas.recall.context import Message, ToolCall


class NoToolsError(LLMReplyError):
    """The server refuses native tool calls for this model."""


class Chat:
    """Connects on first use."""

    def __init__(
        self, *, base_url: str, model: str, api_key: str | None, timeout: float, retries: int
    ) -> None:
        self._model = model
        self._server = OpenAIServer(
            base_url, api_key, timeout=timeout, retries=retries, retry_wait=1.0
        )
        self._limit = "max_tokens"

    def reply(
        self,
        messages: Sequence[Message],
        tools: Sequence[Json],
        max_tokens: int,
        *,
        may_call: bool,
        temperature: float | None = None,
        meter: Meter | None = None,
    ) -> ModelReply:
        """Raises TokenCapError before a call that could pass the meter's cap."""
        request: Json = {"model": self._model, "messages": messages}
        if temperature is not None:
            request["temperature"] = temperature
        if tools:
            request |= {"tools": tools} | ({} if may_call else {"tool_choice": "none"})
        meter, sent = meter or Meter(), _tokens_in(request)
        with meter.reserve(sent + max_tokens):
            completion = self._complete(request, max_tokens)
            meter.record(*_usage(completion) or (sent, _tokens_in(completion)))
        reply = Reply.of(completion)
        return ModelReply(
            text=_encodable(reply.content),
            thought=_encodable(reply.reasoning),
            calls=tuple(_calls(completion)),
        )

    def close(self) -> None:
        self._server.close()

    def _complete(self, request: Json, max_tokens: int) -> Json:
        try:
            return self._server.post("/chat/completions", request | {self._limit: max_tokens})
        except OutageError as outage:
            raise LLMUnavailableError(
                f"The LLM server {outage}. Check the server and LOREWELL_LLM_URL,"
                " LOREWELL_LLM_MODEL and LOREWELL_LLM_API_KEY."
            ) from None
        except RefusedError as refusal:
            if self._limit == "max_tokens" and "max_completion_tokens" in refusal.complaint:
                self._limit = "max_completion_tokens"
                return self._complete(request, max_tokens)
            if "tools" in request and "tool" in refusal.complaint:
                raise NoToolsError("The LLM server takes no tools. Use tags instead.") from None
            raise LLMReplyError(
                f"The LLM server {refusal}. Check the model's name, or lower the budget."
            ) from None


def tool_call(name: object, arguments: object, call_id: object = None) -> ToolCall:
    """Builds a call from whatever a model gave. The tool validates the arguments."""
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    return ToolCall(
        id=_encodable(str(call_id or f"call_{uuid.uuid4().hex[:12]}")),
        name=_encodable(name) if name and isinstance(name, str) else "unnamed",
        arguments=_encodable(arguments),
    )


def _calls(completion: Json) -> Iterator[ToolCall]:
    match completion:
        case {"choices": [{"message": {"tool_calls": list(calls)}}, *_]}:
            for call in calls:
                if isinstance(call, dict) and isinstance(function := call.get("function"), dict):
                    yield tool_call(function.get("name"), function.get("arguments"), call.get("id"))


def _usage(completion: Json) -> tuple[int, int] | None:
    """The prompt and completion tokens, or None if the server left them out or gave zeros."""
    match completion.get("usage"):
        case {"prompt_tokens": int(read), "completion_tokens": int(written)} if read > 0:
            return read, max(written, 0)
    return None


def _tokens_in(body: Json) -> int:
    return overestimate_tokens(json.dumps(body, ensure_ascii=False))


def _encodable(text: str) -> str:
    """Drops lone surrogates, which are left when a token limit cuts an emoji in half."""
    return text.encode(errors="ignore").decode()
