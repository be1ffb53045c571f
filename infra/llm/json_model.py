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
_THINKING_TOKENS = (0, 4_096, 12_288, 28_672)
"""Room for reasoning, on top of a reply's own. A model gets the least that has sufficed."""
_SMALLEST_CONTEXT = 500
_PADDING_TOKENS = 64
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
    """Connects on first use. Threads may share it, and `concurrency` calls run at a time."""

    def __init__(
        self,
        *,
        base_url: str,
        model: str,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 3,
        retry_wait: float = 1.0,
        concurrency: int = 1,
    ) -> None:
        self.model = model
        self.concurrency = concurrency
        self._server = OpenAIServer(
            base_url, api_key, timeout=timeout, retries=retries, retry_wait=retry_wait
        )
        self._dialect = _Dialect()
        self._thinking = 0
        self._longest_whole = _SMALLEST_CONTEXT
        """The most prompt tokens that the server is known to read uncut."""
        self._turnstile = threading.Semaphore(concurrency)

    def ask(self, system: str, user: str, schema: Json, *, meter: Meter, max_tokens: int) -> Json:
        """An object with the schema's required keys, whose contents are not to be trusted.

        Raises LLMReplyError if this prompt is at fault, LLMUnavailableError if the server is, and
        TokenCapError before a call that could pass the meter's cap.
        """
        question = _Question(system, user, schema, max_tokens)
        with self._turnstile:
            reply = self._answer_with_room(question, meter)
            if self._was_cut(question, reply, meter):
                raise LLMReplyError(
                    f"The LLM server cut the prompt to {reply.prompt_tokens:,} tokens. Raise its"
                    " context length."
                )
        return reply.parse(schema)

    def close(self) -> None:
        self._server.close()

    def _answer_with_room(self, question: _Question, meter: Meter) -> Reply:
        for thinking in [each for each in _THINKING_TOKENS if each >= self._thinking]:
            roomy = replace(question, max_tokens=question.max_tokens + thinking)
            try:
                reply = self._answer(roomy, meter)
            except LLMReplyError:
                if not (thinking and thinking == self._thinking):
                    raise
                # Some servers count the room against their context, so a long prompt needs less.
                self._thinking = 0
                return self._answer_with_room(question, meter)
            if not reply.ran_out_thinking:
                self._thinking = max(self._thinking, thinking)
                break
        return reply

    def _was_cut(self, question: _Question, reply: Reply, meter: Meter) -> bool:
        """Whether the server silently dropped a part of the prompt.

        A low or a round count is only a sign, as tokenizers differ. The proof is that the count
        stays the same for a longer prompt.
        """
        read = reply.prompt_tokens
        is_low = read < 0.6 * overestimate_tokens(question.system + question.user)
        is_round = abs(read - 512 * round(read / 512)) <= 8
        if read <= self._longest_whole or not (is_low or is_round):
            return False
        padded = replace(question, user=question.user + " ok" * _PADDING_TOKENS, max_tokens=16)
        if abs(self._answer(padded, meter).prompt_tokens - read) < _PADDING_TOKENS // 2:
            return True
        self._longest_whole = read
        return False

    def _answer(self, question: _Question, meter: Meter) -> Reply:
        try:
            return self._complete(question, meter)
        except (OutageError, RefusedError) as failure:
            return self._retry_after_probe(question, failure, meter)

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
                if refusal.is_for_length:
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
                reply.prompt_tokens or prompt_tokens,
                reply.completion_tokens or overestimate_tokens(reply.reasoning + reply.content),
            )
        return reply


def _may_be_the_prompt(failure: OutageError | RefusedError) -> bool:
    return isinstance(failure, RefusedError) or failure.request_may_be_why


def _unavailable(failure: OutageError | RefusedError) -> LLMUnavailableError:
    unknown = isinstance(failure, RefusedError) and _NO_SUCH_MODEL.search(failure.complaint)
    return LLMUnavailableError(
        f"The LLM server {'knows no such model' if unknown else failure}. Check the server and"
        " LOREWELL_LLM_URL, LOREWELL_LLM_MODEL and LOREWELL_LLM_API_KEY."
    )
