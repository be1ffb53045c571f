"""The two ways to offer tools to a model: natively, or as tags in its text."""

import json
import re
from collections.abc import Sequence
from typing import Any, Protocol

from lorewell.infra.llm.tool_model import tool_call
from lorewell.schemas.api.agent import ModelReply, ToolResult
from lorewell.schemas.recall.context import Message, ToolCall

Definition = dict[str, Any]

_TAGS = "think|tool_call|tool_response|answer"
_TAG_START = re.compile(rf"<(?=\s*/?\s*(?:{_TAGS})\b)", re.IGNORECASE)
_STRAY_TAG = re.compile(rf"</?(?:{_TAGS})>", re.IGNORECASE)
# Matches leftmost first, so a call quoted inside a thought or an answer is not taken for one.
# A model that is cut off leaves its last element open.
_ELEMENT = re.compile(rf"<({_TAGS})>(.*?)(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
_THOUGHT = re.compile(r"\A(?:\s*<think>(.*?)(?:</think>|\Z)|(.*?)</think>)", re.I | re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)

_GUIDE = """\
Think inside <think></think>. Then either call a tool, like this:
<tool_call>{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}</tool_call>
and wait for its <tool_response>, or give your reply to the user inside <answer></answer>.
The tools, where ? marks an optional argument:"""


class Dialect(Protocol):
    @property
    def tools(self) -> Sequence[Definition]:
        """What goes in a request's `tools`."""

    def frame(self, prompt: Sequence[Message]) -> list[Message]:
        """The prompt as the model gets it. `prompt` starts with the system message."""

    def read(self, said: ModelReply) -> ModelReply:
        """Splits a reply into its thought, its tool calls and its answer."""

    def record(self, results: Sequence[ToolResult]) -> list[Message]:
        """A step's calls and their results, as messages for the next request."""


class Native:
    def __init__(self, definitions: Sequence[Definition]) -> None:
        self.tools = definitions

    def frame(self, prompt: Sequence[Message]) -> list[Message]:
        return list(prompt)

    def read(self, said: ModelReply) -> ModelReply:
        thought, text = _after_thought(said)
        return ModelReply(text=text.strip(), thought=thought, calls=said.calls)

    def record(self, results: Sequence[ToolResult]) -> list[Message]:
        calls = [
            {"id": it.call.id, "type": "function", "function": _function(it.call)} for it in results
        ]
        asking = {"role": "assistant", "content": "", "tool_calls": calls}
        return [asking, *(result.message for result in results)]


class Tagged:
    tools: Sequence[Definition] = ()

    def __init__(self, definitions: Sequence[Definition]) -> None:
        self._guide = "\n".join([_GUIDE, *(_signature(it["function"]) for it in definitions)])

    def frame(self, prompt: Sequence[Message]) -> list[Message]:
        system, *rest = ({**it, "content": _inert(it["content"])} for it in prompt)
        return [{**system, "content": f"{self._guide}\n\n{system['content']}"}, *rest]

    def read(self, said: ModelReply) -> ModelReply:
        thought, text = _after_thought(said)
        thoughts, calls = [thought], list(said.calls)
        for tag, inside in _ELEMENT.findall(text):
            match tag.lower():
                case "think":
                    thoughts.append(inside.strip())
                case "tool_call":
                    calls.append(_parsed(inside))
                case "answer" if not calls:
                    text = inside
                    break
                case _:
                    break  # From here on, the model is making up what its tools would say.
        else:
            text = _ELEMENT.sub("", text)
        return ModelReply(
            text="" if calls else _STRAY_TAG.sub("", _before_tool_response(text)).strip(),
            thought="\n".join(filter(None, thoughts)),
            calls=tuple(calls),
        )

    def record(self, results: Sequence[ToolResult]) -> list[Message]:
        calls = (
            f'<tool_call>{{"name": {json.dumps(it["name"])}, "arguments": {it["arguments"]}}}'
            "</tool_call>"
            for it in (_function(result.call) for result in results)
        )
        responses = (f"<tool_response>\n{_inert(it.text)}\n</tool_response>" for it in results)
        return [
            {"role": "assistant", "content": "\n".join(calls)},
            {"role": "user", "content": "\n".join(responses)},
        ]


def _after_thought(said: ModelReply) -> tuple[str, str]:
    """Splits off the thought. Its opening tag may be missing, as some templates supply it."""
    found = _THOUGHT.match(said.text)
    if not found or re.search("<think>|<answer>", found[2] or "", re.IGNORECASE):
        return said.thought, said.text
    return (said.thought or found[1] or found[2] or "").strip(), said.text[found.end() :]


def _before_tool_response(text: str) -> str:
    return re.split("<tool_response>", text, maxsplit=1, flags=re.IGNORECASE)[0]


def _inert(text: str) -> str:
    """Disables tags in text: small models repeat what they read, which could look like a call."""
    return _TAG_START.sub("‹", text)


def _object_in(text: str) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = _DECODER.raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return found


def _parsed(text: str) -> ToolCall:
    found = _object_in(text) or {}
    return tool_call(found.get("name"), found.get("arguments", found.get("parameters")))


def _function(call: ToolCall) -> dict[str, str]:
    """Makes the arguments a JSON object, or LLM servers would refuse the whole request."""
    arguments = json.dumps(_object_in(call.arguments) or {}, ensure_ascii=False)
    return {"name": call.name, "arguments": arguments.encode(errors="ignore").decode()}


def _signature(function: Definition) -> str:
    """Describes a tool in one line. Small models follow that better than a JSON schema."""
    parameters = function["parameters"]
    arguments = (
        f"{name}{'' if name in parameters['required'] else '?'}: {field['type']}"
        for name, field in parameters["properties"].items()
    )
    return f"- {function['name']}({', '.join(arguments)}): {function['description']}"
