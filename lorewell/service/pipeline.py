"""Taking events in, and the runs that work on them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from lorewell.infra.importers import read_rows
from lorewell.infra.llm.meter import Meter
from lorewell.infra.progress import with_progress
from lorewell.schemas.api.health import WriteStatus
from lorewell.schemas.errors import InvalidInputError, check_encodable
from lorewell.schemas.events.event import DEFAULT_TENANT, Event
from lorewell.schemas.events.rows import Row
from lorewell.schemas.lifecycle.records import BackfillReport
from lorewell.schemas.reports import IngestReport, LLMReport, NightlyReport
from lorewell.service.base import Base, FilePath, aware, clock
from lorewell.tasks.ingest import llm_queue
from lorewell.tasks.ingest.backfill import backfill
from lorewell.tasks.ingest.run import Note, ingest
from lorewell.tasks.ingest.write_status import MAX_WAIT_SECONDS, write_status
from lorewell.tasks.nightly import reindex
from lorewell.tasks.nightly.run import nightly
from lorewell.tasks.nightly.user_run import Budget


class Pipeline(Base):
    def ingest(self, events: Iterable[Mapping[str, object] | Event]) -> IngestReport:
        """Returns once the events are durable, and their episodes and local facts recallable."""
        if isinstance(events, str | os.PathLike):
            raise InvalidInputError("ingest takes events. For a file, call ingest_file.")
        given = [events] if isinstance(events, Mapping | Event) else events
        rows = (Row("python", f"item {at}", event) for at, event in enumerate(given, start=1))
        ids: list[str | None] = []
        report = self._take_in(rows, lambda read: ids.append(getattr(read, "event_id", None)))
        return report.model_copy(update={"event_ids": tuple(ids)})

    def ingest_rows(self, rows: Iterable[Row]) -> IngestReport:
        """As `ingest`, for a reader that knows each row's place and why it could not be read."""
        return self._take_in(map(_well_labelled, rows))

    def ingest_file(
        self,
        path: FilePath,
        *,
        user_id: str | None = None,
        columns: Mapping[str, str] | None = None,
        progress: bool = False,
    ) -> IngestReport:
        """Ingests a file of events, a ChatGPT export, message lists or mem0's memories.

        `user_id` is for rows that name no user. `columns` gives, for an event's field, the column
        that holds it: `{"content": "Message"}`.
        """
        path, order, skipped = Path(path), self._settings.date_order, Counter[str]()
        rows = read_rows(path, date_order=order, user_id=user_id, columns=columns, skipped=skipped)
        report = self._take_in(with_progress(rows, path) if progress else rows)
        return report + IngestReport(skipped=skipped)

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
        author = self._scope(user_id, tenant)
        return write_status(self._services, author, space, event_id, wait)

    def extract(self) -> LLMReport:
        """Has the LLM read the queued events now, instead of at the next nightly run."""
        budget = Budget(Meter(self._services.llm_token_cap))
        return llm_queue.drain(self._services, budget, clock()) + llm_queue.spending(budget.meter)

    def nightly(self, now: datetime | None = None, *, force: bool = False) -> NightlyReport:
        """With `force`, a failed gate is reported but holds nobody back."""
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

    def _take_in(self, rows: Iterable[Row], note: Note | None = None) -> IngestReport:
        return ingest(self._services, rows, clock(), run=self._run, note=note)


def _well_labelled(row: Row) -> Row:
    check_encodable(source=row.source, place=row.place, problem=row.problem)
    return row
