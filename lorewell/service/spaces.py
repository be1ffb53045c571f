"""Gathers what the spaces that a user may read have to say on a query, wherever they are held."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime

from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import LorewellError, WrongOwnerError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Name, Scope
from lorewell.schemas.recall.prompt import SharedMemories
from lorewell.schemas.recall.search import Query, RecalledItem
from lorewell.schemas.recall.where import Where, conditions_of, where_present
from lorewell.service.base import Base, aware, clock, project_named

log = logging.getLogger("lorewell")

AskServer = Callable[[str, Mapping[str, object]], SharedMemories]
"""Calls `shared_memories` at an address, with these arguments."""

ask_as_caller: ContextVar[AskServer | None] = ContextVar("ask_as_caller", default=None)
"""A server sets it for each request, so that the other server checks the caller's own key."""

_MAX_ITEMS = 20
_MIN_SCORE = 0.1
"""Unrelated texts seldom score more."""
_SHARE_OF_BEST = 0.5
"""A large space always has a few chance matches. They are left out beside a much better one."""


class _Named(Frozen):
    spaces: tuple[Name, ...]


class Spaces(Base):
    def shared_memories(
        self,
        query: str,
        *,
        user_id: str,
        budget: int = 1_000,
        spaces: Iterable[str] | None = None,
        recent: Sequence[str] = (),
        in_view: Iterable[str] = (),
        where: Where | None = None,
        project: str | None = None,
        now: datetime | None = None,
        here_only: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> SharedMemories:
        """What bears on a query in the spaces that the user may read, as `prompt` is offered it.

        `spaces` names some of them. With `here_only`, no other server is asked.
        """
        request = checked(
            Query,
            text=query,
            k=_MAX_ITEMS,
            budget=budget,
            recent=recent,
            in_view=in_view,
            where=where_present(conditions_of(where)),
            project=project_named(project),
            min_score=_MIN_SCORE,
            gate=True,
            verbatim=True,
        )
        user, now = self._user(user_id, tenant), aware(now, "now")
        arguments = request.model_dump(include={"budget", "recent", "in_view", "project"})
        arguments |= {"query": request.text, "where": where, "now": now, **user.model_dump()}

        def read(server: str | None, scopes: Sequence[Scope]) -> SharedMemories:
            if server is None:
                offer, asked_at = self._services.recaller.offer, now or clock()
                items = (item for space in scopes for item in offer(space, request, asked_at))
                return SharedMemories(items=tuple(items))
            if here_only or (ask := ask_as_caller.get()) is None:
                raise WrongOwnerError(f"It is held by the server at {server}.")
            names = [space.user_id for space in scopes]
            return ask(server, arguments | {"spaces": names, "here_only": True})

        items: list[RecalledItem] = []
        problems: list[str] = []
        for server, scopes in self._by_server(self._spaces_of(user, spaces)).items():
            try:
                found = read(server, scopes)
            except LorewellError as error:
                # The user's own memories are still worth a prompt.
                log.warning("%d shared spaces were not read: %s", len(scopes), error)
                problems += [f"The space {it.user_id} was not read. {error}" for it in scopes]
            else:
                items += found.items
                problems += found.problems
        return SharedMemories(items=_best(items), problems=tuple(problems))

    def _spaces_of(self, user: Scope, named: Iterable[str] | None) -> list[Scope]:
        if named is None:
            return [user.or_space(name) for name in self._services.store.api_keys.spaces_of(user)]
        names = checked(_Named, spaces=named).spaces
        return [*dict.fromkeys(self._readable(user.user_id, it, user.tenant) for it in names)]

    def _by_server(self, spaces: Iterable[Scope]) -> dict[str | None, list[Scope]]:
        """None stands for this one."""
        holdings = self._services.store.shards.holdings
        grouped: dict[str | None, list[Scope]] = {}
        for space in spaces:
            shard = holdings.shard_map.shard_of(space)
            server = None if shard in holdings.held else holdings.shard_map.placements[shard].owner
            grouped.setdefault(server, []).append(space)
        return grouped


def _best(items: Sequence[RecalledItem]) -> tuple[RecalledItem, ...]:
    ranked = sorted(items, key=lambda item: -item.score)[:_MAX_ITEMS]
    return tuple(item for item in ranked if item.score >= _SHARE_OF_BEST * ranked[0].score)
