"""The log of recent nightly runs, and whom each held back, in the control database."""

from datetime import datetime

from lorewell.infra.store.database import Database
from lorewell.schemas.api.console import Listing, Page, RunOutline
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.reports import HeldUser

KEPT_RUNS = 200


class Runs:
    def __init__(self, control: Database) -> None:
        self._control = control

    def record(self, run: RunRecord) -> None:
        # A broken encoder holds back every user, which is too many for the run's own row.
        at, body = run.started_at.timestamp(), run.model_dump_json(exclude={"report": {"held"}})
        held = [{"at_time": at, "scope": it.key, "cause": it.cause} for it in run.report.held]
        with self._control.transaction() as session:
            session.run("INSERT INTO runs VALUES (?, 'nightly', ?)", at, body)
            session.insert("held_users", held)
            session.run(
                "DELETE FROM runs WHERE rowid IN "
                "(SELECT rowid FROM runs ORDER BY at_time DESC OFFSET ?)",
                KEPT_RUNS,
            )
            session.run("DELETE FROM held_users WHERE at_time < (SELECT min(at_time) FROM runs)")

    def recent(self) -> list[RunOutline]:
        """The latest first."""
        rows = self._control.run(
            "SELECT body, (SELECT count(*) FROM held_users WHERE at_time = runs.at_time) "
            "FROM runs ORDER BY at_time DESC"
        )
        return [
            RunOutline.model_validate_json(body).model_copy(update={"held": held})
            for body, held in rows
        ]

    def held_by(self, started_at: datetime, listing: Listing) -> Page[HeldUser]:
        own, at = "held_users WHERE at_time = ?", started_at.timestamp()
        [(total,)] = self._control.run(f"SELECT count(*) FROM {own}", at)
        query = f"SELECT scope, cause FROM {own} ORDER BY cause, scope LIMIT ? OFFSET ?"
        rows = self._control.run(query, at, listing.limit, listing.offset)
        return Page(items=[HeldUser(key=key, cause=cause) for key, cause in rows], total=total)

    def why_held(self, key: str) -> str | None:
        """Why the last run that came to its end held this user back, if it did."""
        rows = self._control.run(
            "SELECT cause FROM held_users WHERE scope = ? AND at_time = "
            "(SELECT max(at_time) FROM runs WHERE (body->>'failure') IS NULL)",
            key,
        )
        return rows[0][0] if rows else None
