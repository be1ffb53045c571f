"""The status of a write, and the runs that work on stored events."""

from collections.abc import Sequence
from datetime import datetime

from lorewell.infra.llm.meter import Meter
from lorewell.schemas.api.health import WriteStatus
from lorewell.schemas.errors import InvalidInputError, check_encodable
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.events.offsets import ALL_TENANTS, Advance, PartitionView
from lorewell.schemas.lifecycle.records import BackfillReport
from lorewell.schemas.reports import LLMReport, NightlyReport
from lorewell.service.base import Base, aware, clock
from lorewell.tasks.ingest import llm_queue, offsets
from lorewell.tasks.ingest.backfill import backfill
from lorewell.tasks.ingest.write_status import MAX_WAIT_SECONDS, write_status
from lorewell.tasks.nightly import reindex
from lorewell.tasks.nightly.run import nightly
from lorewell.tasks.nightly.user_run import Budget


class Pipeline(Base):
    def write_status(
        self,
        event_id: str,
        *,
        user_id: str,
        wait: float = 0,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> WriteStatus:
        """How far an event has come. It waits up to `wait` seconds for `done` or `failed`."""
        if not 0 <= wait <= MAX_WAIT_SECONDS:
            raise InvalidInputError(f"wait is 0 to {MAX_WAIT_SECONDS} seconds.")
        check_encodable(event_id=event_id)
        author = self._user(user_id, tenant)
        scope = self._services.store.spellings.space(author, space)
        return write_status(self._services, author, space and scope.user_id, event_id, wait)

    def advance_offsets(
        self, group: str, topic: str, views: Sequence[PartitionView], *, tenant: str = ALL_TENANTS
    ) -> Advance:
        """For the Kafka consumer: records how far it has come, and says where to go on."""
        return offsets.advance(self._services.store, group, topic, views, clock(), tenant)

    def extract(self) -> LLMReport:
        """Has the LLM read the queued events now, instead of at the next nightly run."""
        budget = Budget(Meter(self._services.llm_token_cap))
        return llm_queue.drain(self._services, budget, clock()) + llm_queue.spending(budget.meter)

    def nightly(self, now: datetime | None = None, *, force: bool = False) -> NightlyReport:
        """With `force`, changes are applied even if a quality gate fails, which is reported."""
        return nightly(self._services, aware(now, "now") or clock(), force=force, run=self._run)

    def reindex(self) -> int:
        """Encodes every memory again with the configured encoder. Returns how many users."""
        return reindex.reencode_everyone(self._services)

    def backfill(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        user_id: str | None = None,
        dry_run: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> BackfillReport:
        """Extracts facts from stored events again, and queues them for the LLM if one is set.

        Deletes and pins hold. A dry run counts the changes and estimates the LLM's tokens.
        """
        since, until = aware(since, "since"), aware(until, "until")
        scope = self._scope_or_all(user_id, tenant, "a backfill")
        return backfill(self._services, scope, since, until, clock(), dry_run=dry_run)
