"""Single numbers about the store itself, by name."""

from lorewell.infra.store.database import Database

REPAIRED = "repaired"
"""Set in a control database that was made anew, and so lacks the earlier keys and grants."""


class Readings:
    def __init__(self, control: Database) -> None:
        self._control = control

    def get(self, name: str) -> int:
        """0 if it was never set."""
        rows = self._control.run("SELECT amount FROM readings WHERE name = ?", name)
        return int(rows[0][0]) if rows else 0

    def put(self, name: str, amount: int) -> None:
        with self._control.transaction() as session:
            session.run("INSERT OR REPLACE INTO readings VALUES (?, ?)", name, amount)
