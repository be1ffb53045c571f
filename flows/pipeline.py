"""The flows. Each uses the running server, or opens `LOREWELL_HOME` if there is none."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from prefect import flow, get_run_logger
from pydantic import SecretStr

from lorewell.flows import artifacts, fan_out, nightly
from lorewell.flows.runner import as_task, flow_options, opened, take_secret
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.schemas.errors import LorewellError, TokenCapError
from lorewell.schemas.lifecycle.records import BackfillReport
from lorewell.schemas.reports import IngestReport, NightlyReport, RunReport
from lorewell.settings import read_settings
from lorewell.tasks.ingest.consume import drain


@flow(**flow_options("ingest"))
def ingest_flow(
    files: list[Path],
    user_id: SecretStr | None = None,
    columns: dict[str, str] | None = None,
    member: SecretStr | None = None,
) -> IngestReport:
    """Ingests files of events, or exports."""
    user, name = take_secret("user_id", user_id), take_secret("member", member)
    with opened(as_task) as well:
        ingest = partial(
            well.ingest_file,
            user_id=user,
            columns=columns,
            member=name,
            progress=True,
        )
        report = sum(map(ingest, files), IngestReport())
    artifacts.publish_ingest("lorewell-ingest", report)
    return report


@flow(**flow_options("drain"))
def drain_flow() -> IngestReport:
    """Ingests all that the Kafka topic holds, and ends."""
    kafka = read_kafka_settings()
    if not kafka.bootstrap_servers:
        get_run_logger().warning("Nothing to drain: LOREWELL_KAFKA_BOOTSTRAP_SERVERS is not set.")
        return IngestReport()
    with opened() as well:
        order = read_settings().date_order
        move = partial(
            drain, kafka, well.ingest_rows, offsets=well.advance_offsets, date_order=order
        )
        report = as_task("drain", move)
    artifacts.publish_ingest("lorewell-drain", report)
    if report.lost:
        raise LorewellError(f"Kafka deleted {report.lost:,} messages before they were stored.")
    return report


@flow(**flow_options("nightly"))
def nightly_flow(force: bool = False, now: datetime | None = None) -> NightlyReport:
    """Runs the steps that flows/nightly.py lists, for the users who are due."""
    moment = _aware(now) or datetime.now(UTC)
    with opened(nightly.run_step) as well:
        if well.is_remote:
            report = fan_out.nightly(well.cluster, moment, force=force)
        else:
            fan_out.warn_if_configured()
            report = well.nightly(moment, force=force)
    artifacts.publish_nightly(report)
    return report


@flow(**flow_options("reindex"))
def reindex_flow() -> int:
    """Encodes every memory again with the server's encoder."""
    with opened() as well:
        users = as_task("reencode", well.reindex)
    artifacts.publish("lorewell-reindex", "Users encoded again.", {"users": users})
    return users


@flow(**flow_options("backfill"))
def backfill_flow(
    since: datetime | None = None,
    until: datetime | None = None,
    dry_run: bool = False,
    most_tokens: int | None = None,
) -> BackfillReport:
    """Extracts the events of a period again, unless the estimated cost exceeds `most_tokens`."""
    with opened() as well:
        backfill = partial(well.backfill, since=_aware(since), until=_aware(until))
        report = as_task("estimate", partial(backfill, dry_run=True))
        artifacts.publish("lorewell-backfill-estimate", "What it would take.", dict(report))
        tokens = report.prompt_tokens + report.most_completion_tokens if report.queued else 0
        if dry_run:
            return report
        if most_tokens is not None and tokens > most_tokens:
            raise TokenCapError(
                f"It could take {tokens:,} tokens. Narrow it, or raise most_tokens."
            )
        report = as_task("backfill", backfill)
    artifacts.publish("lorewell-backfill", "What was extracted again.", dict(report))
    return report


@flow(**flow_options("run"))
def run_flow(
    files: list[Path],
    user_id: SecretStr | None = None,
    columns: dict[str, str] | None = None,
    member: SecretStr | None = None,
) -> RunReport:
    """The main job: ingest, then the nightly run."""
    return RunReport(ingest=ingest_flow(files, user_id, columns, member), nightly=nightly_flow())


def _aware(moment: datetime | None) -> datetime | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC) if moment else None
