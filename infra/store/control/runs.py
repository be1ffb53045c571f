"""The log of recent nightly runs, in the control database."""

from lorewell.infra.store.database import Database
from lorewell.schemas.api.runs import RunRecord

KEPT_RUNS = 200
# A broken encoder holds back every user for the same reason, so a sample is enough.
_KEPT_HELD_USERS = 100


class Runs:
    def __init__(self, control: Database) -> None:
        self._control = control

    def record(self, run: RunRecord) -> None:
        report = run.report.model_copy(update={"held": run.report.held[:_KEPT_HELD_USERS]})
        body = run.model_copy(update={"report": report}).model_dump_json()
        with self._control.transaction() as session:
            session.run(
                "INSERT INTO runs VALUES (?, 'nightly', ?)", run.started_at.timestamp(), body
            )
            session.run(
                "DELETE FROM runs WHERE rowid IN "
                "(SELECT rowid FROM runs ORDER BY at_time DESC OFFSET ?)",
                KEPT_RUNS,
            )

    def recent(self) -> list[RunRecord]:
        """The latest first."""
        rows = self._control.run("SELECT body FROM runs ORDER BY at_time DESC")
        return [RunRecord.model_validate_json(body) for (body,) in rows]
