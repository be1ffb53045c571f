"""The client's methods for working memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import cast

from lorewell.context import prompting
from lorewell.context.briefing import Memories
from lorewell.context.compression.budget import TokenCounter
from lorewell.context.compression.compressor import BUDGET, FILL, RECENT, Compressor, Session
from lorewell.context.compression.messages import Given
from lorewell.schemas.errors import checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.recall.context import Compressed, SessionState
from lorewell.schemas.recall.prompt import Prompt
from lorewell.schemas.recall.where import Where

Counter = Callable[[str], int]


class WorkingMemory(ABC):
    """These run in the caller's process even for a remote store, and store nothing.

    `count_tokens` takes the place of the client's counter. With `rewrite`, the configured LLM
    writes the shortened turns anew.
    """

    _token_counter: Counter | None = None

    def compress(
        self,
        events: Given | Iterable[Given],
        budget: int = BUDGET,
        query: str | None = None,
        *,
        recent: int = RECENT,
        pinned: str | Iterable[str] = (),
        rewrite: bool = False,
        count_tokens: Counter | None = None,
    ) -> Compressed:
        """Events or OpenAI-style messages, within `budget` tokens."""
        compressor = self._compressor(count_tokens, rewrite)
        return compressor.compress(events, budget, query, recent=recent, pinned=pinned)

    def session(
        self,
        budget: int = BUDGET,
        *,
        recent: int = RECENT,
        pinned: str | Iterable[str] = (),
        fill: float = FILL,
        state: SessionState | str | bytes | None = None,
        rewrite: bool = False,
        count_tokens: Counter | None = None,
    ) -> Session:
        """A conversation that takes turn after turn, and stays within `budget` tokens."""
        compressor = self._compressor(count_tokens, rewrite)
        return compressor.session(budget, recent=recent, pinned=pinned, fill=fill, state=state)

    def prompt(
        self,
        history: prompting.History,
        *,
        user_id: str,
        budget: int = prompting.BUDGET,
        memory_budget: int | None = None,
        query: str | None = None,
        k: int | None = None,
        recent: int = RECENT,
        count_tokens: Counter | None = None,
        agent_id: str | None = None,
        where: Where | None = None,
        project: str | None = None,
        spaces: Iterable[str] | None = None,
        now: datetime | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Prompt:
        """The user's procedures, profile, memories and open questions, around the history.

        `history` is messages, events, a session, or the text of one turn of the user's.
        Memories fill `memory_budget`, the best first, and `k` caps how many are recalled.
        `agent_id` says whose procedures apply, and `now` when the user is asking.
        `where` and `project` narrow all of it, as they do in `recall`. The shared spaces that the
        user may read take part: all of them, or those that `spaces` names.
        """
        scope = checked(Scope, tenant=tenant, user_id=user_id)
        request = checked(
            prompting.Request,
            budget=budget,
            memory_budget=memory_budget,
            query=query,
            k=k,
            recent=recent,
            agent_id=agent_id,
            where=where,
            project=project,
            spaces=spaces,
            now=now,
        )
        compressor = self._compressor(count_tokens, rewrite=False)
        return prompting.prompt(cast(Memories, self), compressor, scope, history, request)

    @abstractmethod
    def _compressor(self, count_tokens: Counter | None, rewrite: bool) -> Compressor: ...


def counter_of(well: WorkingMemory) -> TokenCounter:
    """The counter that these methods use. A remote `count_tokens` would cost a request a text."""
    return well._compressor(None, rewrite=False).counter
