"""Reads a ChatGPT export, following the branch of each conversation that the person kept."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from lorewell.infra.importers.names import role_for
from lorewell.infra.importers.products.exported import Exported, misfit, turn
from lorewell.infra.importers.records import Entry, Record, Skip, Skipped

_TOOL_CONTENT = {"code", "execution_output", "computer_output", "system_error", "tether_quote"}
_REASONING = {"thoughts", "reasoning_recap"}
_INSTRUCTIONS = {"about_user_message": "user_profile", "about_model_message": "user_instructions"}
_FENCED = re.compile(r"(?s)```(.*)```")
# The app draws these as links and cards, and they stand between private-use characters.
_ENTITY = re.compile(
    r'\ue200[a-z_]*entity\ue202\["[^"\ue200]*", ?"((?:\\"|[^"\ue200])*+)"[^\ue200\ue201]*\ue201'
)
_CITATION = re.compile(
    r" ?(?:\ue200[^\ue200\ue201]*\ue201|【[0-9:]+†[^【】]*】"
    r"|:contentReference\[oaicite:[0-9]+\]\{index=[0-9]+\})|[\ue200-\ue206]"
)

_Seconds = Annotated[float, Field(allow_inf_nan=False)]


class _Author(Exported):
    role: Annotated[str, BeforeValidator(role_for)]


class _Upload(Exported):
    name: str | None = None


class _Notes(Exported):
    is_visually_hidden_from_conversation: bool = False
    user_context_message_data: dict[str, Any] = Field(default_factory=dict)
    attachments: tuple[_Upload, ...] = ()
    model_slug: str | None = None


class _Message(Exported):
    author: _Author
    content: dict[str, Any] = Field(default_factory=dict)
    create_time: _Seconds | None = None
    recipient: str = "all"
    channel: str | None = None
    metadata: _Notes = _Notes()


class _Node(Exported):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Exported):
    mapping: dict[str, _Node]
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    is_do_not_remember: bool = False
    create_time: _Seconds | None = None


def is_chatgpt(value: object) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("mapping"), dict)
        and "content" not in value
    )


class ChatGPTExport:
    """Reads one export's conversations in turn, and then its custom instructions."""

    def __init__(self) -> None:
        self._instructions: dict[str, tuple[float | None, str]] = {}

    def conversation(self, place: str, value: object) -> Iterator[Entry]:
        try:
            conversation = _Conversation.model_validate(value)
        except ValidationError as error:
            yield misfit(place, value, "a conversation as ChatGPT exports it", error)
            return
        messages = sum(bool(node.message) for node in conversation.mapping.values())
        if conversation.is_do_not_remember:
            yield Skipped(Skip.DO_NOT_REMEMBER, messages)
            return
        branch = _kept_branch(conversation)
        if dropped := messages - len(branch):
            yield Skipped(Skip.OTHER_BRANCH, dropped)
        times = (message.create_time for message in branch.values())
        time, delay = conversation.create_time or next(filter(None, times), None), 0
        for number, (node_id, message) in enumerate(branch.items(), 1):
            # A message with no time comes just after the one before it.
            time, delay = (message.create_time, 0) if message.create_time else (time, delay + 1)
            where = f"{place}, message {number}"
            if texts := _custom_instructions(message):
                yield from self._note(texts, time, where)
            elif reason := _why_skipped(message):
                yield Skipped(reason)
            else:
                fields = _fields(conversation, node_id, message)
                text = _text(message)
                yield turn("chatgpt", where, node_id, text, delay=delay, occurred_at=time, **fields)

    def instructions(self) -> Iterator[Record]:
        """Dated by first use, or an old instruction would override all that was said since."""
        for text, (time, place) in self._instructions.items():
            yield turn(
                "chatgpt", place, "instructions", text, occurred_at=time, custom_instructions=True
            )

    def _note(self, texts: list[str], time: float | None, place: str) -> Iterator[Skipped]:
        if all(text in self._instructions for text in texts):
            yield Skipped(Skip.REPEATED_INSTRUCTIONS)
        for text in texts:
            first, _ = self._instructions.setdefault(text, (time, place))
            if time and not (first and first <= time):
                self._instructions[text] = time, place


def _kept_branch(conversation: _Conversation) -> dict[str, _Message]:
    """From the first message to the last. An edit or a regenerated reply starts a new branch."""
    nodes, at = conversation.mapping, conversation.current_node
    if at not in nodes:
        at = _latest_leaf(nodes)
    upwards: dict[str, _Message | None] = {}
    while at is not None and at in nodes and at not in upwards:
        upwards[at], at = nodes[at].message, nodes[at].parent
    return {node_id: message for node_id, message in reversed(upwards.items()) if message}


def _latest_leaf(nodes: dict[str, _Node]) -> str | None:
    parents = {node.parent for node in nodes.values()}
    leaves = {
        node_id: (node.message and node.message.create_time) or 0
        for node_id, node in reversed(nodes.items())
        if node_id not in parents
    }
    return max(leaves, key=leaves.__getitem__, default=None)


def _custom_instructions(message: _Message) -> list[str]:
    """The instructions as the person typed them, without ChatGPT's prompt around them."""
    texts = []
    for typed, prompted in _INSTRUCTIONS.items():
        text = message.metadata.user_context_message_data.get(typed)
        if not text and isinstance(text := message.content.get(prompted), str):
            text = fenced[1] if (fenced := _FENCED.search(text)) else text
        if isinstance(text, str) and text.strip():
            texts.append(text.strip())
    return texts


def _why_skipped(message: _Message) -> Skip | None:
    role, kind = message.author.role, str(message.content.get("content_type"))
    if message.metadata.is_visually_hidden_from_conversation or kind.endswith("_editable_context"):
        return Skip.HIDDEN
    if role == "system":
        return Skip.SYSTEM
    if kind in _REASONING or message.channel == "analysis":
        return Skip.REASONING
    if role != "user" and (role == "tool" or message.recipient != "all" or kind in _TOOL_CONTENT):
        return Skip.TOOL
    if _text(message).strip():
        return None
    has_media = any(isinstance(part, dict) for part in _parts(message))
    return Skip.MEDIA if has_media or message.metadata.attachments else Skip.EMPTY


def _parts(message: _Message) -> list[object]:
    parts = message.content.get("parts") or message.content.get("text")
    return parts if isinstance(parts, list) else [parts]


def _text(message: _Message) -> str:
    """What was typed, and the transcript of what was spoken."""
    texts = (part.get("text") if isinstance(part, dict) else part for part in _parts(message))
    text = "\n".join(text for text in texts if text and isinstance(text, str))
    return text if message.author.role == "user" else without_marks(text)


def without_marks(reply: str) -> str:
    return _CITATION.sub("", _ENTITY.sub(lambda name: name[1].replace('\\"', '"'), reply))


def _fields(conversation: _Conversation, node_id: str, message: _Message) -> dict[str, Any]:
    return {
        "session_id": conversation.conversation_id or conversation.id,
        "role": message.author.role,
        "message_id": node_id,
        "files": [each.name for each in message.metadata.attachments if each.name] or None,
        "title": conversation.title,
        "model": message.metadata.model_slug,
    }
