"""Finds the conversation in a request to either of `openai`'s chat APIs, and adds memories."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from lorewell.core.prompt.block_tags import OPEN, without_echo
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.infra.llm.openai_replies import Request
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.recall.context import Message


class ChatRequest:
    """The arguments of `chat.completions.create`."""

    follows: str | None = None
    """The id of the response that it continues, whose turns the provider holds."""
    conversation: str | None = None
    """The id of the conversation that the provider adds it to."""

    def __init__(self, arguments: Request) -> None:
        self.arguments = _listed(arguments, "messages")
        """What is sent if there are no memories to add."""

    def read(self) -> list[Message]:
        """The messages that it carries."""
        if not isinstance(given := self.arguments.get("messages"), list):
            raise InvalidInputError("The messages are a list.")
        messages = [_message(_plain(each)) for each in given]
        self.arguments = self.arguments | {"messages": messages}
        return messages

    def around(self, blocks: Blocks) -> Request:
        return self.arguments | {"messages": blocks.around(self.arguments["messages"])}

    @property
    def may_be_continued(self) -> bool:
        """Whether the provider may show the model this input again in later calls."""
        return False


class ResponsesRequest(ChatRequest):
    """The arguments of `responses.create`."""

    def __init__(self, arguments: Request) -> None:
        self.arguments = _listed(arguments, "input")
        self.follows = _text(arguments.get("previous_response_id"))
        conversation = _plain(arguments.get("conversation"))
        self.conversation = _text(
            conversation.get("id") if isinstance(conversation, Mapping) else conversation
        )
        self._items: list[Any] = []
        self._has_history = False

    def read(self) -> list[Message]:
        given = self.arguments.get("input") or []
        if not isinstance(given, str | list):
            raise InvalidInputError("The input is text or a list of items.")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self._items = [_message(it) if _has_role(it) else it for it in map(_plain, items)]
        if isinstance(self.arguments.get("input"), list):
            self.arguments = self.arguments | {"input": self._items}
        messages = [message for item in self._items if (message := _as_turn(item))]
        self._has_history = any(message["role"] == "assistant" for message in messages)
        return messages

    def around(self, blocks: Blocks) -> Request:
        """Only `instructions` are not carried into the next response.

        In an input that is, blocks would pile up, and outlive a correction or an erasure.
        """
        own = _text(self.arguments.get("instructions")) or ""
        # A response shows the instructions that it was given, and a product may send those again.
        parts = [without_echo(own) if OPEN in own else own, blocks.standing]
        request = dict(self.arguments)
        asked = [at for at, it in enumerate(self._items) if _has_role(it) and it["role"] == "user"]
        if self.may_be_continued or not asked:
            parts.append(blocks.passing)
        elif blocks.passing:
            # As late as it can be, which leaves all before it to the provider's prompt cache.
            request["input"] = items = list(self._items)
            items[asked[-1]] = _opened_with(blocks.passing, items[asked[-1]])
        if instructions := "\n\n".join(filter(None, parts)):
            request["instructions"] = instructions
        return request

    @property
    def may_be_continued(self) -> bool:
        is_stored = self.arguments.get("store") is not False
        return bool(self.follows or self.conversation) or (is_stored and not self._has_history)


def _listed(arguments: Request, name: str) -> Request:
    """An iterator can be read only once."""
    given = arguments.get(name)
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return arguments | {name: list(arguments[name])} if is_many else arguments


def _text(given: object) -> str | None:
    """None also for the SDK's marks for an argument that was left out."""
    return given if isinstance(given, str) else None


def _plain(given: object) -> Any:
    """One of the SDK's objects as the dict that it would send."""
    if not isinstance(given, BaseModel):
        return given
    unsent = getattr(given, "__api_exclude__", None)
    return given.model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude=unsent, warnings=False
    )


def _has_role(item: object) -> bool:
    return isinstance(item, Mapping) and "role" in item


def _message(given: Any) -> Message:
    """A copy, in which iterable content is a list."""
    if not _has_role(given):
        raise InvalidInputError("A message is an object with a role.")
    message = dict(given)
    if not isinstance(content := message.get("content"), str | None):
        if isinstance(content, Mapping) or not isinstance(content, Iterable):
            raise InvalidInputError("A message's content is text or a list of parts.")
        message["content"] = list(content)
    return message


def _as_turn(item: Any) -> Message | None:
    """As in a chat completion, a call of a tool is a turn of the assistant's with no words."""
    if _has_role(item):
        return dict(item)
    kind = str(item.get("type")) if isinstance(item, Mapping) else ""
    is_reply = kind.endswith("_call") or kind == "item_reference"
    return {"role": "assistant", "content": ""} if is_reply else None


def _opened_with(block: str, message: Message) -> Message:
    if isinstance(content := message.get("content") or "", str):
        return message | {"content": f"{block}\n\n{content}"}
    return message | {"content": [{"type": "input_text", "text": block}, *content]}
