"""Reads the group chats of a ChatGPT export."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, ValidationError

from lorewell.infra.importers.names import role_for
from lorewell.infra.importers.products.chatgpt import without_marks
from lorewell.infra.importers.products.exported import Exported, misfit, turn
from lorewell.infra.importers.records import Caveat, Entry, Skip, Skipped

ANY_MEMBER = "A group member"


class _Message(Exported):
    role: Annotated[str, BeforeValidator(role_for)]
    id: str | None = None
    text: str = ""
    created_at: str | float | None = None
    attachments: tuple[object, ...] = ()


class _Chat(Exported):
    messages: tuple[_Message, ...] = ()
    id: str | None = None
    name: str | None = None
    created_at: str | float | None = None
    members: tuple[object, ...] = ()


def group_chats_in(value: object) -> list[object] | None:
    match value:
        case {"chats": list(chats), **beside} if not beside and not any(map(_is_other, chats)):
            return chats
    return None


def _is_other(chat: object) -> bool:
    """Whether it is another product's, whose messages would pass for empty ones."""
    match chat:
        case {"messages": list(messages)}:
            has_text = (isinstance(each, dict) and "text" in each for each in messages)
            return bool(messages) and not any(has_text)
    return True


def read_group_chat(source: str, place: str, value: object) -> Iterator[Entry]:
    try:
        chat = _Chat.model_validate(value)
    except ValidationError as error:
        yield misfit(place, value, "a group chat as ChatGPT exports it", error)
        return
    # The export lists a chat's members, but gives every one of them the same role and no name.
    if is_shared := len(chat.members) > 1:
        yield Caveat(
            f"{source} does not say which member wrote each message of a group chat. None counts"
            f" as the user's own; they are kept under the name {ANY_MEMBER!r}."
        )
    for number, message in enumerate(chat.messages, 1):
        is_reply = message.role == "assistant"
        if not (is_reply or message.role == "user"):
            yield Skipped(Skip.NOTICE)
        elif not (text := (without_marks(message.text) if is_reply else message.text).strip()):
            yield Skipped(Skip.MEDIA if message.attachments else Skip.EMPTY)
        else:
            speaker = ANY_MEMBER if is_shared and not is_reply else None
            yield turn(
                "chatgpt",
                f"{place}, message {number}",
                message.id and (message.id, speaker),
                text,
                delay=0 if message.created_at else number,
                role=message.role,
                speaker=speaker,
                overheard=bool(speaker) or None,
                session_id=chat.id,
                occurred_at=message.created_at or chat.created_at,
                title=chat.name,
            )
