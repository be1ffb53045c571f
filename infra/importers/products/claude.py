"""Reads a Claude.ai export: one person's, or a team's."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, ValidationError

from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import role_for
from lorewell.infra.importers.products.exported import (
    Block,
    Exported,
    misfit,
    spoken,
    turn,
    why_wordless,
)
from lorewell.infra.importers.products.groups import Group, Member
from lorewell.infra.importers.records import Entry, JsonItem, Skip, Skipped
from lorewell.schemas.errors import InvalidInputError

# Older replies hold their artifacts and reasoning as tags, and a stand-in for each tool call.
_MACHINERY = re.compile(
    r"(?s)<(antArtifact|antThinking)\b(?:(?!<\1).)*?</\1>"
    r"|```\nThis block is not supported on your current device yet\.\n```"
)


class _Account(Exported):
    uuid: str | None = None
    full_name: str | None = None
    email_address: str = ""


class _Upload(Exported):
    file_name: str | None = None


class _Message(Exported):
    sender: Annotated[str, BeforeValidator(role_for)]
    uuid: str | None = None
    parent_message_uuid: str | None = None
    created_at: str | float | None = None
    content: tuple[Block, ...] = ()
    text: str = ""
    """All blocks run together, reasoning included. Early exports have nothing else."""
    attachments: tuple[_Upload, ...] = ()
    files: tuple[_Upload, ...] = ()


class _Conversation(Exported):
    chat_messages: tuple[_Message, ...]
    uuid: str | None = None
    name: str | None = None
    created_at: str | float | None = None
    current_leaf_message_uuid: str | None = None


def is_claude(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("chat_messages"), list)


def own_conversations(
    source: str, items: Iterable[JsonItem], users: Iterable[object], hints: Hints
) -> Iterator[JsonItem | Entry]:
    """A team's export holds everyone's private conversations, so the user must be known."""
    if len(members := list(_members(users))) < 2:
        yield from items
        return
    if not (user := (team := Group(source, members, hints)).user):
        raise team.refusal()
    yield from team.caveats()
    for item in items:
        yield item if _account_of(item.value) == user.id else Skipped(Skip.WITHOUT_THE_USER)


class ClaudeExport:
    """Reads the conversations of one account."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._accounts: set[str | None] = set()

    def conversation(self, place: str, value: object) -> Iterator[Entry]:
        self._accounts.add(_account_of(value))
        if len(self._accounts - {None}) > 1:
            raise InvalidInputError(
                f"{self._source} holds the conversations of several people. Name the export's"
                " zip, whose users.json says who is who."
            )
        try:
            conversation = _Conversation.model_validate(value)
        except ValidationError as error:
            yield misfit(place, value, "a conversation as Claude exports it", error)
            return
        branch = _kept_branch(conversation)
        if dropped := len(conversation.chat_messages) - len(branch):
            yield Skipped(Skip.OTHER_BRANCH, dropped)
        time, previous, delay = conversation.created_at, None, 0
        for number, message in enumerate(branch, 1):
            # A prompt and its reply are often saved with one time.
            time = message.created_at or time
            previous, delay = time, delay + 1 if time == previous else 0
            yield _entry(f"{place}, message {number}", conversation, message, time, delay)


def _members(users: Iterable[object]) -> Iterator[Member]:
    for user in users:
        with suppress(ValidationError):
            if (account := _Account.model_validate(user)).uuid:
                address = account.email_address
                aliases = address, address.partition("@")[0]
                yield Member(account.uuid, account.full_name or address or account.uuid, aliases)


def _account_of(conversation: object) -> str | None:
    match conversation:
        case {"account": {"uuid": str(account)}}:
            return account
    return None


def _kept_branch(conversation: _Conversation) -> list[_Message]:
    """An edit or a retry starts a branch. Of those, the latest is kept."""
    messages = conversation.chat_messages
    by_id = {message.uuid: message for message in messages if message.uuid}
    if not messages or not all(_is_linked(each, by_id, messages[0]) for each in messages[1:]):
        return list(messages)
    parents = {message.parent_message_uuid for message in messages}
    leaves = [message for message in reversed(messages) if message.uuid not in parents]
    latest = max(leaves, key=lambda leaf: str(leaf.created_at or ""), default=messages[-1])
    at: _Message | None = by_id.get(conversation.current_leaf_message_uuid or "", latest)
    upwards = []
    while at:
        upwards.append(at)
        by_id.pop(at.uuid or "", None)
        at = by_id.get(at.parent_message_uuid or "")
    return upwards[::-1]


def _is_linked(message: _Message, by_id: Container[str], first: _Message) -> bool:
    """Whether its place in the tree is known. Not every export names parents."""
    parent = message.parent_message_uuid or ""
    return parent in by_id or (message.sender == "user" and parent == first.parent_message_uuid)


def _entry(
    place: str, conversation: _Conversation, message: _Message, time: object, delay: int
) -> Entry:
    if message.sender not in ("user", "assistant"):
        return Skipped(Skip.SYSTEM)
    texts = spoken(message.content)
    if not (texts or why_wordless(message.content)):
        texts = [message.text]
    if message.sender == "assistant":
        texts = [_MACHINERY.sub("", text) for text in texts]
    uploads = (*message.attachments, *message.files)
    if not (text := "\n".join(filter(None, map(str.strip, texts)))):
        return Skipped(Skip.MEDIA if uploads else why_wordless(message.content) or Skip.EMPTY)
    return turn(
        "claude",
        place,
        message.uuid,
        text,
        delay=delay,
        role=message.sender,
        session_id=conversation.uuid,
        occurred_at=time,
        title=conversation.name,
        files=list(dict.fromkeys(it.file_name for it in uploads if it.file_name)) or None,
    )
