"""`Lorewell` for an address. Its methods come from the table of operations, but for these few."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import Any

from lorewell.client import FilePath, Lorewell
from lorewell.core.flywheel.measures import trend
from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.flywheel_nodes import flywheel_nodes
from lorewell.http.backend.sending import send
from lorewell.http.confinement import tenant_under
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS, Operation
from lorewell.http.signatures import Arguments
from lorewell.schemas.errors import InvalidInputError, LorewellError, NotFoundError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.events.rows import Row
from lorewell.schemas.flywheel.reports import FlywheelReport, Measures
from lorewell.schemas.lifecycle.records import Backup
from lorewell.schemas.memory.storage import DeadLetter, Records
from lorewell.schemas.reports import ImportReport, IngestReport
from lorewell.schemas.totals import total
from lorewell.service.base import aware, clock
from lorewell.settings import read_settings, reveal
from lorewell.tasks.flywheel.run import TREND_DAYS, flywheel
from lorewell.tasks.ingest.run import Note
from lorewell.tasks.lifecycle import transfer
from lorewell.tasks.services import Runner, Services, directly

_OWN_SETTINGS = frozenset({"url", "api_key", "timeout", "date_order"})


class Remote(Lorewell):
    def __init__(
        self, home: FilePath | None = None, *, runner: Runner = directly, **settings: object
    ) -> None:
        if theirs := sorted({n for n, v in settings.items() if v is not None} - _OWN_SETTINGS):
            raise InvalidInputError(f"Only the owner can be given {', '.join(theirs)}.")
        self._settings = read_settings(**settings)
        self._run = runner
        urls = os.fspath(home) if home else self._settings.url or ""
        self.cluster = Cluster(urls, reveal(self._settings.api_key), self._settings.timeout)

    @property
    def _services(self) -> Services:  # type: ignore[override]
        raise LorewellError("This call needs the store's folder. An owner does not serve it.")

    def close(self) -> None:
        self.cluster.close()

    def _take_in(self, rows: Iterable[Row], note: Note | None = None) -> IngestReport:
        return send(self.cluster, rows, run=self._run, note=note)

    def replay(self, letter_id: str, fixed: Mapping[str, object] | None = None) -> IngestReport:
        # Put right, the row may belong to another owner than its letter does.
        letters = self.dead_letters() if fixed is not None else []
        letter = next((e for e in letters if (e.id, e.stage) == (letter_id, "ingest")), None)
        if letter is None:
            arguments = {"letter_id": letter_id, "fixed": fixed}
            replayed: IngestReport = self._find(OPERATIONS["replay"], arguments)
            return replayed
        report = self.ingest_rows([Row(letter.source, letter.place, fixed)])
        if all(rejection.letter_id != letter_id for rejection in report.rejections):
            self.discard(letter_id)
        return report

    def flywheel(self, now: datetime | None = None) -> FlywheelReport:
        return flywheel(flywheel_nodes(self.cluster), aware(now, "now") or clock(), self._run)

    def measures(self, days: int = TREND_DAYS) -> list[Measures]:
        if len(self.cluster.all()) == 1:
            alone: list[Measures] = self._call(OPERATIONS["measures"], {"days": days})
            return alone
        return trend((node.counters() for node in flywheel_nodes(self.cluster)), days)

    def backup(self, folder: FilePath) -> Backup:
        """The folder is on each owner's machine. Several owners each make one inside it."""
        if len(cluster := self.cluster.all()) == 1:
            alone: Backup = self._call(OPERATIONS["backup"], {"folder": os.fspath(folder)})
            return alone
        parts = []
        for owner, shards in cluster.items():
            own = f"owner-of-{shards[0]:03}"
            made = self.cluster.ask(owner, OPERATIONS["backup"], {"folder": f"{folder}/{own}"})
            files = {f"{own}/{name}": size for name, size in made.files.items()}
            parts.append(Backup(made_at=made.made_at, files=files))
        return total(parts)

    def export_lines(
        self, *, user_id: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> Iterator[bytes]:
        operation, arguments = OPERATIONS["export_lines"], {"user_id": user_id, "tenant": tenant}

        def begin(stack: ExitStack) -> list[Iterator[bytes]]:
            stack.close()
            cluster = (
                self.cluster.all()
                if user_id is None
                else [self.cluster.of(self._scope_of(arguments))]
            )
            opened = (self.cluster.open(owner, operation, arguments) for owner in cluster)
            return [_lines(stack.enter_context(each).iter_bytes()) for each in opened]

        with ExitStack() as stack:
            exports = self.cluster.rerouting(lambda: begin(stack))
            yield transfer.joint_header([next(export) for export in exports])
            yield from chain(*exports)

    def import_file(self, path: FilePath) -> ImportReport:
        def take(scope: Scope, records: Records) -> bool:
            arguments = {"scope": scope, "records": records}
            return bool(self._ask_holder(scope, PEER_OPERATIONS["import_user"], arguments))

        def park(letters: Iterable[DeadLetter]) -> None:
            for letter in letters:
                self._ask_holder(letter.scope, PEER_OPERATIONS["park"], {"letters": [letter]})

        def opt_out(scope: Scope) -> None:
            self.opt_out(user_id=scope.user_id, tenant=scope.tenant)

        return transfer.import_through(Path(path), take, park, opt_out)

    def _call(self, operation: Operation, arguments: Arguments) -> Any:
        if operation.route == "finder":
            return self._find(operation, arguments)
        if operation.spans_shards(arguments):
            return total(self.cluster.ask_each(operation, arguments))
        scope = None if operation.route == "any" else self._scope_of(arguments)
        return self._ask_holder(scope, operation, arguments)

    def _ask_holder(self, scope: Scope | None, operation: Operation, arguments: Arguments) -> Any:
        cluster = self.cluster
        return cluster.rerouting(lambda: cluster.ask(cluster.of(scope), operation, arguments))

    def _find(self, operation: Operation, arguments: Arguments) -> Any:
        def attempt() -> Any:
            *others, last = self.cluster.all()
            for owner in others:
                with suppress(NotFoundError):
                    return self.cluster.ask(owner, operation, arguments)
            return self.cluster.ask(last, operation, arguments)

        return self.cluster.rerouting(attempt)

    def _scope_of(self, arguments: Arguments) -> Scope:
        tenant = tenant_under(self.cluster.rights, arguments.get("tenant"))
        user = checked(Scope, tenant=tenant, user_id=arguments.get("user_id"))
        return user.or_space(arguments.get("space"))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut at line feeds alone: JSON text may hold Unicode's other line breaks."""
    pending: list[bytes] = []
    for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*pending, end, b"\n"])
            pending = []
        pending.append(rest)


def _calling(operation: Operation) -> Callable[..., Any]:
    @wraps(getattr(Lorewell, operation.name))
    def call(self: Remote, /, *args: object, **kwargs: object) -> Any:
        return self._call(operation, operation.signature.bind(*args, **kwargs))

    return call


for _operation in OPERATIONS.values():
    # Events go through `_take_in`, which routes each of them.
    if _operation.name not in vars(Remote) and _operation.extent != "events":
        setattr(Remote, _operation.name, _calling(_operation))
