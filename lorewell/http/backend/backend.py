"""The backend for a store that one or more servers hold."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from itertools import chain
from pathlib import Path

from lorewell.core.flywheel.measures import trend
from lorewell.core.ingest.dead_letters import in_scope
from lorewell.http.backend import warehouse
from lorewell.http.backend.cluster import Cluster, first_answer
from lorewell.http.backend.connection import lines_of
from lorewell.http.backend.flywheel_nodes import flywheel_nodes
from lorewell.http.backend.sending import send
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS
from lorewell.schemas.errors import WrongOwnerError
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.events.offsets import ALL_TENANTS, Advance, PartitionView
from lorewell.schemas.events.rows import Row
from lorewell.schemas.flywheel.reports import FlywheelReport, Measures
from lorewell.schemas.lifecycle.records import Backup
from lorewell.schemas.memory.fact_types import FactType, Schema
from lorewell.schemas.memory.storage import DeadLetter, Records
from lorewell.schemas.reports import ImportReport, IngestReport
from lorewell.schemas.totals import total
from lorewell.schemas.warehouse.feed import PAGE_ITEMS, FeedPage
from lorewell.service.backend import Backend, LocalBackend, Method, Params, Result
from lorewell.service.base import FilePath, aware, clock
from lorewell.tasks.flywheel.run import TREND_DAYS, flywheel
from lorewell.tasks.ingest.dead_letters import replay_row
from lorewell.tasks.ingest.run import Note
from lorewell.tasks.lifecycle import transfer
from lorewell.tasks.services import Runner


class HttpBackend(Backend):
    """Sends a call to the route that `OPERATIONS` gives it.

    The calls that take more than that, such as an import or a backup of several servers, are
    written out here, with the signatures that they have in `LocalBackend`.
    """

    def __init__(self, cluster: Cluster, runner: Runner) -> None:
        self.cluster = cluster
        self._run = runner

    def call(
        self, method: Method[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Result:
        result: Result
        if written_out := getattr(self, method.__name__, None):
            result = written_out(*args, **kwargs)
        else:
            operation = OPERATIONS[method.__name__]
            result = self.cluster.send(operation, operation.signature.bind(*args, **kwargs))
        return result

    def close(self) -> None:
        self.cluster.close()

    def take_in(self, rows: Iterable[Row], note: Note | None = None) -> IngestReport:
        return send(self.cluster, rows, run=self._run, note=note)

    def advance_offsets(
        self, group: str, topic: str, views: Sequence[PartitionView], *, tenant: str = ALL_TENANTS
    ) -> Advance:
        """Goes on from the server that is furthest behind. All of them see the same gap."""
        own = self.cluster.rights.tenant or tenant
        arguments = {"group": group, "topic": topic, "views": views, "tenant": own}
        parts: list[Advance] = self.cluster.ask_each(OPERATIONS["advance_offsets"], arguments)
        offsets = {n: min(part.offsets[n] for part in parts) for n in parts[0].offsets}
        return Advance(offsets=offsets, lost=max(part.lost for part in parts))

    def replay(self, letter_id: str, fixed: Mapping[str, object] | None = None) -> IngestReport:
        # The corrected row may belong on another server than the one that has its letter.
        letters = self.call(LocalBackend.dead_letters) if fixed is not None else []
        letter = next((e for e in letters if (e.id, e.stage) == (letter_id, "ingest")), None)
        if letter is None or fixed is None:
            arguments = {"letter_id": letter_id, "fixed": fixed}
            replayed: IngestReport = self.cluster.send(OPERATIONS["replay"], arguments)
            return replayed
        row = in_scope(letter, fixed)
        return replay_row(letter, row, self.take_in, lambda it: self.call(LocalBackend.discard, it))

    def put_schema(
        self, types: Sequence[FactType], *, version: int | None = None, tenant: str = DEFAULT_TENANT
    ) -> Schema:
        """The first server numbers the version. If another is down, calling again catches it up."""
        operation, arguments = OPERATIONS["put_schema"], {"types": types, "tenant": tenant}
        made: Schema = self.cluster.ask_server_of(None, operation, arguments | {"version": version})
        self.cluster.ask_each(operation, arguments | {"version": made.version})
        return made

    def flywheel(self, now: datetime | None = None) -> FlywheelReport:
        return flywheel(flywheel_nodes(self.cluster), aware(now, "now") or clock(), self._run)

    def measures(self, days: int = TREND_DAYS) -> list[Measures]:
        if len(self.cluster.all()) == 1:
            alone: list[Measures] = self.cluster.send(OPERATIONS["measures"], {"days": days})
            return alone
        return trend((node.counters() for node in flywheel_nodes(self.cluster)), days)

    def backup(self, folder: FilePath) -> Backup:
        """The folder is on each server's machine. Several servers each make one inside it."""
        if len(servers := self.cluster.all()) == 1:
            alone: Backup = self.cluster.send(OPERATIONS["backup"], {"folder": os.fspath(folder)})
            return alone
        parts = []
        for server, shards in servers.items():
            own = f"owner-of-{shards[0]:03}"
            made = self.cluster.ask(server, OPERATIONS["backup"], {"folder": f"{folder}/{own}"})
            files = {f"{own}/{name}": size for name, size in made.files.items()}
            sums = {f"{own}/{name}": each for name, each in made.sha256.items()}
            parts.append(Backup(made_at=made.made_at, files=files, sha256=sums))
        return total(parts)

    def export_lines(
        self, *, user_id: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> Iterator[bytes]:
        operation, arguments = OPERATIONS["export_lines"], {"user_id": user_id, "tenant": tenant}

        def begin(stack: ExitStack) -> list[Iterator[bytes]]:
            def lines_from(server: str) -> Iterator[bytes]:
                opened = self.cluster.open(server, operation, arguments)
                return lines_of(stack.enter_context(opened))

            stack.close()
            if user_id is None:
                return [lines_from(server) for server in self.cluster.all()]
            servers = self.cluster.candidates(self.cluster.scope_of(arguments))
            return [first_answer(servers, lines_from, WrongOwnerError)]

        with ExitStack() as stack:
            exports = self.cluster.rerouting(lambda: begin(stack))
            yield transfer.joint_header([next(export) for export in exports])
            yield from chain(*exports)

    def changes(
        self, after: str | None = None, *, limit: int = PAGE_ITEMS, tenant: str | None = None
    ) -> FeedPage:
        return warehouse.changes(self.cluster, after, limit, tenant)

    def table_lines(
        self, *, shard: int | None = None, tenant: str | None = None
    ) -> Iterator[bytes]:
        return warehouse.table_lines(self.cluster, shard, tenant)

    def import_file(self, path: FilePath) -> ImportReport:
        def take(scope: Scope, records: Records) -> bool:
            arguments = {"scope": scope, "records": records}
            return bool(
                self.cluster.ask_server_of(scope, PEER_OPERATIONS["import_user"], arguments)
            )

        def park(letters: Iterable[DeadLetter]) -> None:
            for letter in letters:
                self.cluster.ask_server_of(
                    letter.scope, PEER_OPERATIONS["park"], {"letters": [letter]}
                )

        def opt_out(scope: Scope) -> None:
            self.call(LocalBackend.opt_out, user_id=scope.user_id, tenant=scope.tenant)

        def adopt(schemas: Sequence[Schema]) -> None:
            for each in [
                s for s in schemas if not self.call(LocalBackend.schemas, tenant=s.tenant)
            ]:
                self.put_schema(each.types, version=each.version, tenant=each.tenant)

        return transfer.import_through(Path(path), take, park, opt_out, adopt)
