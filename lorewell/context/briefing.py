"""Recalls the memories for a conversation, and returns them as the blocks of its prompt."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from lorewell.core.ingest.episodes import passages
from lorewell.core.prompt.block_tags import without_echo
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.core.prompt.story import Count
from lorewell.schemas.events.event import Scope
from lorewell.schemas.recall.context import Message
from lorewell.schemas.recall.prompt import Briefing
from lorewell.schemas.recall.search import MAX_QUERY_CHARS, fingerprint
from lorewell.schemas.recall.where import Where

_RECENT_TURNS = 4


class Memories(Protocol):
    def briefing(
        self,
        query: str,
        *,
        user_id: str,
        budget: int,
        k: int | None,
        recent: Sequence[str],
        in_view: Iterable[str],
        asked_by: str | None,
        where: Where | None,
        project: str | None,
        spaces: Iterable[str] | None,
        now: datetime | None,
        tenant: str,
    ) -> Briefing: ...


def memory_blocks(
    memories: Memories,
    scope: Scope,
    messages: Sequence[Message],
    budget: int,
    count: Count,
    *,
    query: str | None = None,
    k: int | None = None,
    agent_id: str | None = None,
    where: Where | None = None,
    project: str | None = None,
    spaces: Iterable[str] | None = None,
    now: datetime | None = None,
) -> Blocks:
    """With no `query`, memories are recalled for the user's last turn."""
    turns = [(it["role"], words_of(it)) for it in messages if it["role"] in ("user", "assistant")]
    earlier = [text[:MAX_QUERY_CHARS] for _, text in turns]
    if query is None:
        last = max((at for at, (role, _) in enumerate(turns) if role == "user"), default=None)
        query, earlier = ("", []) if last is None else (earlier[last], earlier[:last])
    briefing = memories.briefing(
        query,
        user_id=scope.user_id,
        budget=budget,
        k=k,
        recent=[*filter(None, earlier)][-_RECENT_TURNS:],
        in_view={fingerprint(passage) for _, text in turns for passage in passages(text)},
        asked_by=agent_id,
        where=where,
        project=project,
        spaces=spaces,
        now=now,
        tenant=scope.tenant,
    )
    return Blocks(**dict(briefing)).within(budget, count)


def words_of(message: Mapping[str, object]) -> str:
    """A message's text, without any memory block that Lorewell put into it."""
    content = message.get("content")
    if isinstance(content, list | tuple):
        texts = (part.get("text") for part in content if isinstance(part, Mapping))
        content = "\n".join(text for text in texts if isinstance(text, str))
    return without_echo(content) if isinstance(content, str) else ""
