"""Recalling and listing memories."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from lorewell.core.memory import disputes
from lorewell.core.memory.filtering import Filter
from lorewell.core.memory.projects import holds_in
from lorewell.core.nightly import outlines
from lorewell.schemas.errors import check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, LoggedEvent
from lorewell.schemas.memory.ledger import Change
from lorewell.schemas.memory.memories import Fact, Kind, Memory, Question, Summary
from lorewell.schemas.memory.tracking import Tracked
from lorewell.schemas.recall.prompt import Briefing
from lorewell.schemas.recall.search import MAX_ITEMS, Query, Recall
from lorewell.schemas.recall.where import Where, conditions_of
from lorewell.schemas.reports import StoreStatus
from lorewell.service.base import aware, clock, project_named
from lorewell.service.spaces import Spaces


class Queries(Spaces):
    def recall(
        self,
        query: str,
        *,
        user_id: str,
        k: int = 10,
        budget: int | None = None,
        as_of: datetime | None = None,
        history: bool = False,
        kinds: Iterable[Kind] | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        where: Where | None = None,
        project: str | None = None,
        min_score: float = 0,
        recent: Sequence[str] = (),
        gate: bool = False,
        deep: bool = False,
        explain: bool = False,
        asked_by: str | None = None,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Recall:
        """The best `k` memories whose context block fits in `budget` tokens.

        `recent` holds the turns before the query, for a follow-up. With `gate`, a turn that needs
        no memory gets none. `deep` is slower, and asks the reranker and the LLM that are set.
        `asked_by` names the agent whose procedures apply, without narrowing the memories to it.
        `where` filters by events' metadata, `category` and `occurred_at`. `project` leaves out
        what holds only in other projects.
        """
        check_encodable(agent_id=agent_id, session_id=session_id, asked_by=asked_by)
        request = checked(
            Query,
            text=query,
            k=k,
            budget=budget,
            as_of=as_of,
            history=history,
            kinds=kinds,
            agent_id=agent_id,
            session_id=session_id,
            where=conditions_of(where),
            project=project_named(project),
            min_score=min_score,
            recent=recent,
            gate=gate,
            deep=deep,
            explain=explain,
            asked_by=asked_by,
        )
        return self._services.recaller.recall(
            self._readable(user_id, space, tenant), request, clock()
        )

    def briefing(
        self,
        query: str,
        *,
        user_id: str,
        budget: int,
        k: int | None = None,
        recent: Sequence[str] = (),
        in_view: Iterable[str] = (),
        asked_by: str | None = None,
        where: Where | None = None,
        project: str | None = None,
        spaces: Iterable[str] | None = None,
        now: datetime | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Briefing:
        """The standing facts and memories that `prompt` and `wrap` tell the model."""
        check_encodable(asked_by=asked_by)
        request = checked(
            Query,
            text=query,
            k=MAX_ITEMS if k is None else k,
            budget=budget,
            recent=recent,
            in_view=in_view,
            asked_by=asked_by,
            where=conditions_of(where),
            project=project_named(project),
            gate=True,
            verbatim=True,
        )
        scope = self._user(user_id, tenant)
        shared = self.shared_memories(
            request.text,
            user_id=user_id,
            budget=budget,
            spaces=spaces if request.k and request.budget else (),
            recent=request.recent,
            in_view=request.in_view,
            where=where,
            project=project,
            now=now,
            tenant=tenant,
        )
        return self._services.recaller.brief(scope, request, shared, aware(now, "now"), clock())

    def facts(
        self,
        *,
        user_id: str,
        as_of: datetime | None = None,
        history: bool = False,
        where: Where | None = None,
        project: str | None = None,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Fact]:
        """The live facts, or those that held at `as_of`; with `history`, all the others too."""
        as_of, now = aware(as_of, "as_of"), clock()
        conditions, project = conditions_of(where), project_named(project)
        user = self._services.store.user(self._readable(user_id, space, tenant))
        found = [memory for memory in user.memories(kind="fact") if memory.kind == "fact"]
        wanted = Filter(conditions, user.labels(name for fact in found for name in fact.sources))
        shown = [
            wanted.with_metadata(fact)
            for fact in found
            if fact.is_shown(now, as_of, history) and holds_in(fact.project, project)
            if wanted.passes_categories([fact.category]) and wanted.passes_events(fact.sources)
        ]
        return sorted(shown, key=lambda fact: (fact.valid_from, fact.first_seen, fact.id))

    def profile(
        self, *, user_id: str, project: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> list[Fact]:
        """The live facts that say who the user is, the most important first."""
        return outlines.profile(
            self.facts(user_id=user_id, project=project, tenant=tenant), clock()
        )

    def tracked(
        self,
        *,
        user_id: str,
        as_of: datetime | None = None,
        where: Where | None = None,
        project: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Tracked:
        """The user's amounts, goals, list items, documents and tastes, as they stand or stood."""
        query = checked(
            Query, text="", as_of=as_of, where=conditions_of(where), project=project_named(project)
        )
        return self._services.recaller.tracked(self._user(user_id, tenant), query, clock())

    def summaries(self, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Summary]:
        user = self._services.store.user(self._user(user_id, tenant))
        found = (m for m in user.memories(kind="summary") if m.kind == "summary")
        kept = (summary for summary in found if summary.status != "deleted")
        return sorted(kept, key=lambda summary: (summary.first_seen, summary.id))

    def questions(
        self, *, user_id: str, project: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> list[Question]:
        """What to ask the user to settle their open disputes."""
        return disputes.questions(self.facts(user_id=user_id, project=project, tenant=tenant))

    def get(
        self,
        memory_id: str,
        *,
        user_id: str,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Memory:
        memory = self._editor(user_id, tenant, space).get(memory_id)
        user = self._services.store.user(self._readable(user_id, space, tenant))
        return Filter((), user.labels(memory.sources)).with_metadata(memory)

    def history(
        self, memory_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[Change]:
        """Every change to a memory, oldest first."""
        return self._editor(user_id, tenant).history(memory_id)

    def sources(
        self,
        memory_id: str,
        *,
        user_id: str,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> list[LoggedEvent]:
        return self._editor(user_id, tenant, space).sources(memory_id)

    def events(
        self, event_ids: Iterable[str], *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[LoggedEvent]:
        """The stored events with these ids, in that order. An unknown id is left out."""
        return self._editor(user_id, tenant).events(event_ids)

    def status(self) -> StoreStatus:
        return self._services.store.status(clock())

    def count_tokens(self, text: str) -> int:
        """By the counter that budgets use: `token_counter`, or else an estimate."""
        return self._services.recaller.count_tokens(text)
