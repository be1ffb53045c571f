"""The flywheel's flow and its steps, in the order in which they run. Each is a Prefect task.

`tasks/flywheel/run.py` calls them. A test fails if this list and those calls differ.
"""

from datetime import UTC, datetime

from prefect import flow

from lorewell.flows.artifacts import publish
from lorewell.flows.runner import as_tasks, flow_options, opened
from lorewell.schemas.base import digest
from lorewell.schemas.flywheel.reports import FlywheelReport, figure, trends

STEPS = {
    "feedback": "Joins new feedback to its recalls, and learns from it.",
    "refit": "Fits a tenant's ranker again, and promotes it if it does better.",
    "data sets": "Checks the training examples, and writes a new version if they changed.",
    "report": "Computes the measures of the last days.",
}


@flow(**flow_options("flywheel"))
def flywheel_flow(now: datetime | None = None) -> FlywheelReport:
    """Learns from feedback, tries a refitted ranker, writes training data, and reports."""
    with opened(as_tasks(STEPS)) as well:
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
