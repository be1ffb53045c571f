"""Keyed facts: how the values that a product sets are worded, and which of them compete."""

import regex

from lorewell.core.language.text import fold
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.events.keyed import ENDED
from lorewell.schemas.memory.statement import Statement

_WORD_BREAK = regex.compile(r"[\s_.-]+|(?<=\p{Ll})(?=\p{Lu}\p{Ll})|(?<=\p{Ll}{2})(?=\p{Lu})")


def label(key: str) -> str:
    """A key in words: "billing city" for `billing_city` or `billingCity`."""
    parts = filter(None, _WORD_BREAK.split(key))
    return " ".join(part.lower() if part.istitle() else part for part in parts)


def plain_key(key: str) -> str:
    """Keys that read the same are one key."""
    return fold(label(key))


def sentence(key: str, value: str, owner: str = "User") -> str:
    said = f"{owner}'s {label(key)}: {value or 'none any more'}"
    return said if said.endswith((".", "!", "?")) else f"{said}."


def statement_of(event: LoggedEvent) -> Statement:
    """What an event of kind `fact` asserts. In a space it is of the space, whoever set it."""
    key, value = event.key or "", event.value or ENDED
    return Statement(
        subject=event.scope.user_id,
        predicate=key,
        object=value,
        text=sentence(key, value, event.space or "User"),
        category=event.category or "identity",
        quote="",
        confidence=1,
        exclusive=True,
        ended=value == ENDED,
    )


def slot_and_key(statement: Statement, project: str | None) -> tuple[str, str]:
    """A slot that nothing said in chat shares. Values are exact: "v1.2" is not "v1-2"."""
    slot = digest("keyed", plain_key(statement.predicate), project)
    return slot, f"{slot}.{digest(statement.object, length=8)}"
