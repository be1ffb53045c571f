"""Finds the requested JSON in a chat model's reply, among any reasoning and prose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from lorewell.infra.llm.meter import overestimate_tokens
from lorewell.schemas.errors import LLMReplyError

Json = dict[str, Any]

_THOUGHT_TAGS = "think|thinking|thought|reasoning"
_THOUGHT_START = re.compile(rf"\s*<(?:{_THOUGHT_TAGS})>", re.IGNORECASE)
_THOUGHT_END = re.compile(rf"</(?:{_THOUGHT_TAGS})>", re.IGNORECASE)
_FENCE = re.compile(r"\A```\w*|```\Z")
_OBJECT_START = re.compile(r'\{\s*"')
_MAX_FALSE_STARTS = 100  # Each may scan to the end of the reply.
_UNSEEN_TOKENS = 200  # Spent beyond what a reply's text explains, they were hidden thinking.
_TYPES = {"array": list, "object": dict, "string": str}
_DECODER = json.JSONDecoder(strict=False)  # Models leave raw line ends inside strings.


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    content: str
    reasoning: str
    refused: bool
    cut_off: bool
    prompt_tokens: int
    completion_tokens: int
    """The server's counts, thinking included, or 0 if it gives none."""

    @classmethod
    def of(cls, completion: Json) -> Self:
        message: Json = {}
        finish = None
        match completion:
            case {"choices": [{"message": dict(given)} as choice, *_]}:
                message, finish = given, choice.get("finish_reason")
        read, written, total = (
            _used(completion, f"{kind}_tokens") for kind in ("prompt", "completion", "total")
        )
        return cls(
            content=_text(message.get("content")),
            reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
            refused=bool(message.get("refusal")) or finish == "content_filter",
            cut_off=finish == "length",
            prompt_tokens=read,
            completion_tokens=max(written, total - read),  # Gemini has thinking in the total alone.
        )

    @property
    def ran_out_thinking(self) -> bool:
        """Whether it was cut off because reasoning, shown or hidden, used up its tokens."""
        answer = _after_thoughts(self.content)
        unseen = self.completion_tokens - 2 * overestimate_tokens(answer)
        thought = self.reasoning or answer != self.content or unseen > _UNSEEN_TOKENS
        return self.cut_off and bool(thought or not answer)

    def parse(self, schema: Json) -> Json:
        """The object that has the schema's required keys. Its items are the caller's to check."""
        if self.refused:
            raise LLMReplyError("The LLM refused to answer.")
        answer = _after_thoughts(self.content)
        if not answer and (self.reasoning or self.content):
            raise LLMReplyError(
                "The LLM gave only reasoning and no answer"
                + (" before it was cut off" if self.cut_off else "")
                + ". Turn its thinking off on the server, or use a model that does not reason."
            )
        if self.cut_off:
            raise LLMReplyError("The LLM's reply was cut off at the token limit.")
        if not answer:
            raise LLMReplyError("The LLM's reply was empty.")
        whole = (_empty_lists(schema) | each for each in _candidates(answer, schema))
        fitting = [each for each in whole if _fits(each, schema)]
        if not fitting:
            raise LLMReplyError("The LLM's reply was a refusal, prose or JSON of another shape.")
        return fitting[-1]  # Drafts come before the answer.


def _used(completion: Json, kind: str) -> int:
    usage = completion.get("usage")
    count = usage.get(kind) if isinstance(usage, dict) else None
    return max(count, 0) if isinstance(count, int) else 0


def _text(content: object) -> str:
    if isinstance(content, list):
        content = "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return content.strip() if isinstance(content, str) else ""


def _whole(text: str) -> object:
    try:
        return _DECODER.decode(_FENCE.sub("", text))
    except (ValueError, RecursionError):
        return None


def _after_thoughts(content: str) -> str:
    # A tag inside well-formed JSON is a user's words, quoted.
    while _whole(content) is None and (end := _THOUGHT_END.search(content)):
        content = content[end.end() :].strip()
    return "" if _THOUGHT_START.match(content) else content


def _candidates(answer: str, schema: Json) -> Iterator[Json]:
    required = schema.get("required", ())
    if required and isinstance(items := _whole(answer), list):
        yield {required[0]: items}  # With no schema enforced, models drop the wrapper.
    at = false_starts = 0
    while false_starts < _MAX_FALSE_STARTS and (start := _OBJECT_START.search(answer, at)):
        try:
            found, at = _DECODER.raw_decode(answer, start.start())
        except (ValueError, RecursionError):
            at, false_starts = start.end(), false_starts + 1
        else:
            yield found


def _empty_lists(schema: Json) -> Json:
    """With no schema enforced, models leave out an empty list. The first key must be there."""
    later = [*schema.get("properties", {}).items()][1:]
    return {key: [] for key, spec in later if spec.get("type") == "array"}


def _fits(found: Json, schema: Json) -> bool:
    types = {key: spec.get("type") for key, spec in schema.get("properties", {}).items()}
    return all(
        key in found and isinstance(found[key], _TYPES.get(types.get(key) or "", object))
        for key in schema.get("required", ())
    )
