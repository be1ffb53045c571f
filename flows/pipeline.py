"""The flows. Each owns the store at `LOREWELL_HOME` while it runs."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from prefect import flow

from lorewell.flows.artifacts import publish_ingest, publish_nightly
from lorewell.flows.steps import as_task, owned_store
from lorewell.schemas.reports import IngestReport, NightlyReport, RunReport
from lorewell.tasks.ingest import ingest_file
from lorewell.tasks.nightly import nightly
from lorewell.tasks.reindex import reencode_everyone


@flow(name="lorewell-ingest", persist_result=False)
def ingest_flow(files: list[Path]) -> IngestReport:
    """Takes in files of events."""
    report = IngestReport()
    with owned_store() as services:
        for path in files:
            report += ingest_file(services, path, datetime.now(UTC), run=as_task, progress=True)
    publish_ingest(report)
    return report


@flow(name="lorewell-nightly", persist_result=False)
def nightly_flow(force: bool = False) -> NightlyReport:
    """Deduplicates, consolidates, decays, checks and reindexes the users who need it."""
    with owned_store() as services:
        report = nightly(services, datetime.now(UTC), force=force, run=as_task)
    publish_nightly(report)
    return report


@flow(name="lorewell-reindex", persist_result=False)
def reindex_flow() -> int:
    """Encodes every memory again with the configured encoder."""
    with owned_store() as services:
        return as_task("reencode", partial(reencode_everyone, services))


@flow(name="lorewell-run", persist_result=False)
def run_flow(files: list[Path]) -> RunReport:
    """The main job: ingest, then the nightly run."""
    return RunReport(ingest=ingest_flow(files), nightly=nightly_flow())
