"""How the flywheel's results look in a terminal."""

from collections.abc import Sequence

from lorewell.cli.views import View, count, table
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.flywheel.reports import FlywheelReport, figure, trends
from lorewell.schemas.ranker import RankerHistory, Trial
from lorewell.schemas.training.datasets import Dataset

_DAYS_SHOWN = 4


def flywheel(report: FlywheelReport) -> View:
    got = report.feedback
    yield (
        f"Flywheel: {count(got.signals, 'new signal')} from {count(got.users, 'changed user')}; "
        f"{got.waiting:,} still waiting for a target."
    )
    yield (
        f"Memories: {got.strengthened:,} stronger, {got.weakened:,} weaker, "
        f"{got.corrections:,} corrected. Procedures: {got.procedures:,} new or revised."
    )
    yield from (f"Held back {user.key}: {user.cause}" for user in got.held)
    if report.trials:
        yield table(["tenant", "ranker"], ([t.tenant, _outcome(t)] for t in report.trials))
    if report.datasets:
        yield from datasets(report.datasets)
    if days := report.measures[-_DAYS_SHOWN:]:
        rows = ([name, *map(figure, values)] for name, values in trends(days).items())
        yield table(["measure", *(each.day.isoformat() for each in days)], rows)


def rankers(history: RankerHistory) -> View:
    rows = [["0", "", "the default"]] + [
        [
            str(each.number),
            f"{each.made_at:%Y-%m-%d %H:%M}" if each.made_at else "",
            _outcome(each.trial) if each.trial else "set by hand",
        ]
        for each in history.versions
    ]
    yield table(["version", "made", "how"], rows)
    yield f"Version {history.serving} serves."
    if trial := history.last_trial:
        yield f"The last candidate, of {trial.at:%Y-%m-%d}: {_outcome(trial)}"


def datasets(found: Sequence[Dataset]) -> View:
    if not found:
        yield "No data sets yet. `lorewell flywheel` writes them from feedback."
    for each in found:
        rows = ", ".join(f"{kind} {sum(splits.values()):,}" for kind, splits in each.rows.items())
        yield f"Data set {each.version}: {rows}; {each.withheld:,} withheld. In {each.folder}"
        if each.models:
            yield table(["trained on it"], ([name] for name in each.models))


def procedures(found: Sequence[Procedure]) -> View:
    headings = ["id", "user", "agent", "version", "success", "text"]
    yield table(headings, map(_procedure, found)) if found else "No procedures."


def _procedure(procedure: Procedure) -> list[str]:
    shown = procedure.current or procedure.versions[-1]
    return [
        procedure.id,
        procedure.user_id or "all",
        procedure.agent_id or "any",
        f"{procedure.version or 'off'}",
        f"{shown.successes} of {shown.successes + shown.failures}",
        shown.text,
    ]


def _outcome(trial: Trial) -> str:
    tested = f"{count(trial.recalls, 'recall')} of {count(trial.users, 'user')}"
    gain = "" if trial.gain is None else f"gain {trial.gain:+.3f} on "
    return f"{'Promoted' if trial.promoted else 'Not promoted'} ({gain}{tested}). {trial.reason}"
