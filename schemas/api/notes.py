"""Notes: memories as mem0's API sees them, each a text with a flat payload and a lasting id."""

from typing import Literal

from pydantic import JsonValue

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Role

Payload = dict[str, JsonValue]
"""A note's metadata, beside `data` (its text), its ids and its times, as mem0 stores them."""

ID_FIELDS = ("user_id", "agent_id", "run_id")
IDENTITY_FIELDS = (*ID_FIELDS, "actor_id")
"""Metadata cannot set these."""
EXPIRY = "expiration_date"


class Message(Frozen):
    role: Role
    content: str
    name: str | None = None


class Note(Frozen):
    id: str
    payload: Payload
    score: float | None = None
    details: dict[str, float] | None = None
    """What went into the score, if that was asked for."""


class NoteChange(Frozen):
    id: str
    memory_id: str
    old_memory: str | None
    new_memory: str | None
    event: Literal["ADD", "UPDATE", "DELETE"]
    created_at: str
    updated_at: str | None
    """As in mem0, None where a note was inferred."""
    is_deleted: bool
    actor_id: str | None
    role: str | None
