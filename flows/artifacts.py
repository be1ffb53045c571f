"""Publishes each run's report as a Prefect artifact: counts, checks and opaque keys."""

from prefect.artifacts import create_table_artifact

from lorewell.schemas.reports import IngestReport, NightlyReport


def publish_ingest(key: str, report: IngestReport) -> None:
    counts = report.model_dump(exclude={"rejections", "event_ids", "skipped", "warnings"})
    counts |= {f"skipped: {reason}": times for reason, times in report.skipped.items()}
    publish(key, "Rows taken in. Rejected ones are dead letters.", counts)


def publish_nightly(report: NightlyReport) -> None:
    rows = {
        "users": report.users,
        **report.changes,
        **{gate.check: f"{gate.failures} of {gate.rows} rows failed" for gate in report.gates},
        **{f"held: {user.key}": user.cause for user in report.held},
        "events past retention": report.expired_events,
        "files purged": len(report.purged_files),
        "LLM calls": report.llm.calls,
        "LLM tokens": report.llm.prompt_tokens + report.llm.completion_tokens,
        "Data Docs": report.data_docs or "nothing to check",
    }
    publish("lorewell-nightly", "What the night changed, and how the gates went.", rows)


def publish(key: str, description: str, rows: dict[str, object]) -> None:
    table = [{"measure": name, "value": value} for name, value in rows.items()]
    create_table_artifact(table, key=key, description=description)
