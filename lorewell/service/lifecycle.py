"""Erasure, backups, dead letters, export and import."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Unpack

from lorewell.options import SettingOptions
from lorewell.schemas.errors import checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.lifecycle.records import (
    Backup,
    PurgeReport,
    Receipt,
    RestoreReport,
    Selection,
)
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.reports import ImportReport, IngestReport
from lorewell.schemas.totals import total
from lorewell.service.base import Base, FilePath, clock, folder_at
from lorewell.settings import read_settings
from lorewell.tasks.ingest import dead_letters
from lorewell.tasks.lifecycle import transfer
from lorewell.tasks.lifecycle.erase import erase
from lorewell.tasks.lifecycle.erasure_copies import read_receipts, try_copy_to_kafka
from lorewell.tasks.lifecycle.restore import restore
from lorewell.tasks.services import Services
from lorewell.wiring import open_services


class Lifecycle(Base):
    def erase(
        self,
        *,
        user_id: str,
        session_id: str | None = None,
        event_id: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Receipt:
        """Erases a user, or one session or event of theirs, at once and for good."""
        part = checked(Selection, session_id=session_id, event_id=event_id)
        scopes, now = self._every_spelling(user_id, tenant), clock()
        return total(erase(self._services, scope, part, now) for scope in scopes)

    def purge(self) -> PurgeReport:
        """Rewrites the files that hold erased bytes or many dead rows, as each night does."""
        return self._services.store.purge()

    def backup(self, folder: FilePath) -> Backup:
        """Copies the store into a new or empty folder, while it goes on serving."""
        services = self._services
        try_copy_to_kafka(services)
        return services.store.backup(
            folder_at(folder).absolute(), services.datasets.models(), clock()
        )

    @staticmethod
    def restore(
        folder: FilePath,
        home: FilePath | None = None,
        *,
        receipts: Iterable[Receipt | FilePath] = (),
        **settings: Unpack[SettingOptions],
    ) -> RestoreReport:
        """Replaces the store at `home`, which must be closed, with a backup.

        What has been erased since stays erased, if that store, Kafka or `receipts` tell of it.
        A receipt may be given as a file of them in JSON, or as a folder of such files.
        """
        given = [receipts] if isinstance(receipts, Receipt | str | os.PathLike) else receipts
        kept = list(read_receipts(r if isinstance(r, Receipt) else folder_at(r) for r in given))
        chosen = read_settings(home=home, **settings)

        def open_at(staging: Path) -> Services:
            return open_services(chosen.model_copy(update={"home": staging}))

        return restore(folder_at(folder), chosen.home.expanduser(), open_at, kept, clock())

    def dead_letters(self) -> list[DeadLetter]:
        return self._services.store.dead_letters()

    def replay(self, letter_id: str, fixed: Mapping[str, object] | None = None) -> IngestReport:
        """Tries a dead letter again, as it is or as `fixed`."""
        letter = dead_letters.find(self._services, letter_id)
        return dead_letters.replay(self._services, letter, fixed, clock())

    def discard(self, letter_id: str) -> None:
        self._services.store.drop_dead_letter(dead_letters.find(self._services, letter_id))

    def export_lines(
        self, *, user_id: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> Iterator[bytes]:
        """An export as JSON Lines: a header, then one line for each user."""
        scope = self._scope_or_all(user_id, tenant, "an export")
        return transfer.export_lines(self._services, scope)

    def import_file(self, path: FilePath) -> ImportReport:
        """Takes in the users of an export that this store does not have yet."""
        return transfer.import_file(self._services, Path(path), clock())
