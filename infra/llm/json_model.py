"""A chat model behind any OpenAI-compatible server, asked for JSON."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

from lorewell.infra.llm.json_reply import Json, Reply
from lorewell.infra.llm.meter import Meter, overestimate_tokens
from lorewell.infra.llm.openai_server import OpenAIServer, OutageError, RefusedError
from lorewell.schemas.errors import LLMReplyError, LLMUnavailableError
from lorewell.schemas.llm_replies import STRING, record

_TEMPLATE_TOKENS = 32  # The roles and separators that a server puts around two messages.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too (long|large)|too many tokens|maximum context"
)
_NO_SUCH_MODEL = re.compile(
    r"(invalid|unknown|no such)[ _]model|model\b[^{}]{0,80}(not[ _]found|does not exist)"
)


@dataclass(frozen=True, slots=True, repr=False)
class _Question:
    system: str
    user: str
    schema: Json
    max_tokens: int


_PROBE = _Question("Answer in JSON.", "Say ok.", record(say=STRING), max_tokens=16)


@dataclass(frozen=True, slots=True)
class _Dialect:
    """The request format that a server accepts, found by trying others until one is not refused."""

    output: Literal["json_schema", "json_object", "plain"] = "json_schema"
    limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    sets_temperature: bool = True

    def after(self, complaint: str) -> Self | None:
        """The next form to try, if any is left."""
        if self.limit == "max_tokens" and "max_completion_tokens" in complaint:
            return replace(self, limit="max_completion_tokens")
        if self.sets_temperature and "temperature" in complaint:
            return replace(self, sets_temperature=False)
        if self.output == "plain":
            return None
        return replace(self, output="json_object" if self.output == "json_schema" else "plain")

    def request(self, question: _Question) -> Json:
        system = question.system
        body: Json = {self.limit: question.max_tokens}
        if self.sets_temperature:
            body["temperature"] = 0
        if self.output == "json_schema":
            wanted = {"name": "reply", "strict": True, "schema": question.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        else:
            system += (
                f"\n\nAnswer with one JSON object of this schema: {json.dumps(question.schema)}"
            )
        if self.output == "json_object":
            body["response_format"] = {"type": "json_object"}
        body["messages"] = [
            {"role": "system", "content": system},
            {"role": "user", "content": question.user},
        ]
        return body


class ChatModel:
    """Connects on first use. Threads may share it, and their calls run one at a time."""

    def __init__(
        self,
        *,
        base_url: str,
        model: str,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 3,
        retry_wait: float = 1.0,
    ) -> None:
        self.model = model
        self._server = OpenAIServer(
            base_url, api_key, timeout=timeout, retries=retries, retry_wait=retry_wait
        )
        self._dialect = _Dialect()
        self.floor = threading.RLock()
        """A lock held for each call, or across several: local servers take one call at a time."""

    def ask(self, system: str, user: str, schema: Json, *, meter: Meter, max_tokens: int) -> Json:
        """An object with the schema's required keys, whose contents are not to be trusted.

        Raises LLMReplyError if this prompt is at fault, LLMUnavailableError if the server is, and
        TokenCapError before a call that could pass the meter's cap.
        """
        question = _Question(system, user, schema, max_tokens)
        with self.floor:
            try:
                reply = self._complete(question, meter)
            except (OutageError, RefusedError) as failure:
                reply = self._retry_after_probe(question, failure, meter)
        return reply.parse(schema)

    def close(self) -> None:
        self._server.close()

    def _retry_after_probe(
        self, question: _Question, failure: OutageError | RefusedError, meter: Meter
    ) -> Reply:
        """Tells a failing server from a bad prompt, which would otherwise block a queue."""
        if not (_may_be_the_prompt(failure) and self._answers_probe(meter)):
            raise _unavailable(failure) from None
        try:
            return self._complete(question, meter)  # An outage may have ended just now.
        except (OutageError, RefusedError) as again:
            if not _may_be_the_prompt(again):
                raise _unavailable(again) from None
            raise LLMReplyError(f"On this prompt alone, the LLM server {again}.") from None

    def _answers_probe(self, meter: Meter) -> bool:
        with suppress(OutageError, RefusedError, LLMReplyError):
            self._complete(_PROBE, meter)
            return True
        return False

    def _complete(self, question: _Question, meter: Meter) -> Reply:
        dialect = self._dialect
        while True:
            try:
                reply = self._send(dialect.request(question), question, meter)
            except RefusedError as refusal:
                if refusal.status == 413 or _TOO_LONG.search(refusal.complaint):
                    raise LLMReplyError("The prompt is too long for the LLM's context.") from None
                if (plainer := dialect.after(refusal.complaint)) is None:
                    raise
                dialect = plainer
            else:
                self._dialect = dialect  # Only now, or one bad prompt would downgrade the rest.
                return reply

    def _send(self, request: Json, question: _Question, meter: Meter) -> Reply:
        prompt = question.system + question.user + json.dumps(question.schema)
        prompt_tokens = overestimate_tokens(prompt) + _TEMPLATE_TOKENS
        with meter.reserve(prompt_tokens + question.max_tokens):
            completion = self._server.post("/chat/completions", {"model": self.model, **request})
            reply = Reply.of(completion)
            meter.record(
                _used(completion, "prompt_tokens") or prompt_tokens,
                _used(completion, "completion_tokens")
                or overestimate_tokens(reply.reasoning + reply.content),
            )
        return reply


def _used(completion: Json, kind: str) -> int:
    usage = completion.get("usage")
    count = usage.get(kind) if isinstance(usage, dict) else None
    return max(count, 0) if isinstance(count, int) else 0


def _may_be_the_prompt(failure: OutageError | RefusedError) -> bool:
    return isinstance(failure, RefusedError) or failure.request_may_be_why


def _unavailable(failure: OutageError | RefusedError) -> LLMUnavailableError:
    unknown = isinstance(failure, RefusedError) and _NO_SUCH_MODEL.search(failure.complaint)
    return LLMUnavailableError(
        f"The LLM server {'knows no such model' if unknown else failure}. Check the server and"
        " LOREWELL_LLM_URL, LOREWELL_LLM_MODEL and LOREWELL_LLM_API_KEY."
    )
