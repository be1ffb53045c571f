"""The queries that only the console needs: paged lists, the graph, explained recalls and runs."""

from datetime import UTC, datetime
from typing import get_args

from pydantic import AwareDatetime

from lorewell.core.ingest.conversation import SESSION_GAP
from lorewell.core.ingest.scrub import scrub_text
from lorewell.core.lifecycle.tombstones import opted_out
from lorewell.core.memory.entities import graph_of
from lorewell.infra.store.control.runs import KEPT_RUNS
from lorewell.infra.store.listings import Listings, Order
from lorewell.recall.overview import overview_of
from lorewell.recall.ranking.explanations import reasons_for, typical_of
from lorewell.recall.search import search
from lorewell.schemas.api.console import (
    ChangedMemory,
    ExplainedRecall,
    Graph,
    Listing,
    MaskedConversation,
    NamedHeldUser,
    Page,
    RunLog,
    SessionOutline,
    Spending,
    UserOutline,
)
from lorewell.schemas.errors import NotFoundError
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.memory.memories import Kind, Memory, Status
from lorewell.schemas.memory.overview import Overview
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.recall.search import Query
from lorewell.schemas.recall.where import Where, conditions_of
from lorewell.server.console.masking import MAX_TURNS, masked
from lorewell.server.state import ServerState
from lorewell.service.base import user_scope

_FIRST = Listing()
_FACTS_IN_A_GRAPH = 36


class ConsoleService:
    def __init__(self, server: ServerState) -> None:
        self._server = server
        self._well = server.well

        self._listings = Listings(server.store)

    # One user

    def user(self, user_id: str, tenant: str = DEFAULT_TENANT) -> UserOutline:
        return self._listings.user(self._scope(user_id, tenant))

    def has_opted_out(self, user_id: str, tenant: str = DEFAULT_TENANT) -> bool:
        return bool(opted_out(self._server.store.user(self._scope(user_id, tenant)).tombstones()))

    def memories(
        self,
        user_id: str,
        kind: Kind | None = None,
        statuses: tuple[Status, ...] = get_args(Status),
        order: Order = "newest",
        listing: Listing = _FIRST,
        tenant: str = DEFAULT_TENANT,
    ) -> Page[Memory]:
        return self._listings.memories(self._scope(user_id, tenant), kind, statuses, order, listing)

    def changes(
        self,
        user_id: str,
        kind: Kind | None = None,
        memory_id: str | None = None,
        listing: Listing = _FIRST,
        tenant: str = DEFAULT_TENANT,
    ) -> Page[ChangedMemory]:
        return self._listings.changes(self._scope(user_id, tenant), kind, memory_id, listing)

    def overview(self, user_id: str, tenant: str = DEFAULT_TENANT) -> Overview:
        return overview_of(self._well.tracked(user_id=user_id, tenant=tenant))

    def tagged_passages(
        self, user_id: str, event_ids: tuple[str, ...] = (), tenant: str = DEFAULT_TENANT
    ) -> list[Memory]:
        """The memories of these events from which amounts and items are read, oldest first."""
        wanted = set(event_ids)
        with self._server.services.indexes.open(self._scope(user_id, tenant)) as index:
            held = [index.memories[row] for row in index.row_of.values()]
        found = (each for each in held if each.sources[-1] in wanted and _may_be_tagged(each))
        return sorted(found, key=lambda each: each.last_confirmed)

    def graph(self, user_id: str, around: str | None = None, tenant: str = DEFAULT_TENANT) -> Graph:
        return graph_of(self._well.facts(user_id=user_id, tenant=tenant), around, _FACTS_IN_A_GRAPH)

    def sessions(
        self, user_id: str, listing: Listing = _FIRST, tenant: str = DEFAULT_TENANT
    ) -> Page[SessionOutline]:
        scope = self._scope(user_id, tenant)
        return self._listings.sessions(scope, SESSION_GAP.total_seconds(), listing)

    def conversation(
        self,
        user_id: str,
        session: SessionOutline | None = None,
        budget: int | None = None,
        query: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> MaskedConversation:
        events = self._listings.last_turns(self._scope(user_id, tenant), session, MAX_TURNS)
        return masked(self._well._compressor(None, rewrite=False), events, budget, query)

    def explain(
        self,
        query: str,
        user_id: str,
        as_of: AwareDatetime | None = None,
        history: bool = False,
        asked_by: str | None = None,
        where: Where | None = None,
        project: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> ExplainedRecall:
        """An ordinary recall, so that feedback can name it."""
        recall = self._well.recall(
            query,
            user_id=user_id,
            as_of=as_of,
            history=history,
            explain=True,
            asked_by=asked_by,
            where=where,
            project=project,
            tenant=tenant,
        )
        if not recall.items:
            return ExplainedRecall(recall=recall, reasons=[])
        services, rankers = self._server.services, self._server.services.recaller.rankers
        # With a budget, a search returns every candidate and not only the best.
        wide = Query(
            text=query,
            budget=0,
            as_of=as_of,
            history=history,
            where=conditions_of(where),
            project=project,
            explain=True,
        )
        text = scrub_text(wide.text)
        with services.indexes.open(self._scope(user_id, tenant)) as index:
            searched = search(index, text, wide, datetime.now(UTC), services.encoders, rankers)
        weights = rankers.serving(tenant, searched.encoder).weights
        typical = typical_of(searched.matches)
        reasons = [
            reasons_for(item.score, item.explanation.signals, typical, weights)
            for item in recall.items
            if item.explanation
        ]
        return ExplainedRecall(recall=recall, reasons=reasons)

    # This server's shards

    def users(self, listing: Listing = _FIRST, tenant: str | None = None) -> Page[UserOutline]:
        return self._listings.users(tenant, listing)

    def user_by_key(self, key: str, tenant: str | None = None) -> UserOutline:
        scope = self._listings.scope_of(key)
        if scope is None or scope.is_space or tenant not in (None, scope.tenant):
            raise NotFoundError("There is no such user.")
        return self._listings.user(scope)

    def page_of_proposals(
        self, listing: Listing = _FIRST, tenant: str = DEFAULT_TENANT
    ) -> Page[Procedure]:
        proposals = self._well.proposals(tenant=tenant)
        return Page(items=listing.of(proposals), total=len(proposals))

    def runs(self, listing: Listing = _FIRST) -> RunLog:
        runs = self._server.store.runs.recent()
        return RunLog(items=listing.of(runs), total=len(runs), kept=KEPT_RUNS)

    def held_by_run(
        self, started_at: AwareDatetime, listing: Listing = _FIRST
    ) -> Page[NamedHeldUser]:
        return self._listings.held_by(started_at, listing)

    def changes_of_run(self, now: AwareDatetime, listing: Listing = _FIRST) -> Page[ChangedMemory]:
        return self._listings.changes_at(now, listing)

    def letters(self, listing: Listing = _FIRST) -> Page[DeadLetter]:
        return self._listings.dead_letters(listing)

    def spending(self) -> Spending:
        reports = [run.report.llm for run in self._server.store.runs.recent()]
        return Spending(
            has_llm=self._server.services.llm is not None,
            cap=self._server.services.llm_token_cap,
            since_start=self._server.metrics.tokens_spent(),
            by_runs=sum(each.prompt_tokens + each.completion_tokens for each in reports),
        )

    def _scope(self, user_id: str, tenant: str) -> Scope:
        return self._server.store.spellings.user(user_scope(user_id, tenant))


def _may_be_tagged(memory: Memory) -> bool:
    """A fact that was added by hand has no passage, and stands in for one."""
    if memory.kind == "fact":
        return memory.is_by_hand
    return memory.kind == "episode" and bool(memory.spans)
