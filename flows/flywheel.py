"""The flywheel's flow."""

from datetime import UTC, datetime

from prefect import flow

from lorewell.flows.artifacts import publish
from lorewell.flows.runner import as_task, named, opened
from lorewell.schemas.base import digest
from lorewell.schemas.flywheel.reports import FlywheelReport, figure, trends


@flow(**named("flywheel"))
def flywheel_flow(now: datetime | None = None) -> FlywheelReport:
    """Learns from feedback, tries a refitted ranker, writes training data, and reports."""
    with opened(as_task) as well:
        report = well.flywheel(now.replace(tzinfo=now.tzinfo or UTC) if now else None)
    rows: dict[str, object] = report.feedback.model_dump(exclude={"tenants", "held"})
    rows |= {f"held: {user.key}": user.cause for user in report.feedback.held}
    rows |= {f"ranker of {digest(each.tenant)}": each.reason for each in report.trials}
    rows |= {
        f"data set of {digest(each.tenant)}": f"version {each.version}" for each in report.datasets
    }
    for name, values in trends(report.measures).items():
        rows[name] = " → ".join(map(figure, values))
    publish("lorewell-flywheel", "What feedback taught, and the last days' measures.", rows)
    return report
