"""`Lorewell` and `AsyncLorewell`: one typed front over a local or an HTTP backend.

To add a method, write it in `lorewell.service`, give it a route in `lorewell.http.operations`,
and name it in both classes here.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, BinaryIO, Concatenate, Self, Unpack

from lorewell.context import Compressor
from lorewell.context.methods import WorkingMemory
from lorewell.http.backend.backend import HttpBackend
from lorewell.http.backend.cluster import Cluster
from lorewell.infra.importers import Remarks, read_rows
from lorewell.infra.importers.schema_files import Declaration, read_types
from lorewell.infra.progress import with_progress
from lorewell.infra.tracing import note_counts, span
from lorewell.options import ClientOptions, SettingOptions
from lorewell.schemas.api.access import KeyRole, NewKey
from lorewell.schemas.errors import InvalidInputError, LorewellError, NotFoundError
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.lifecycle.records import Receipt, RestoreReport
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.reports import IngestReport
from lorewell.schemas.warehouse.tables import TablesReport
from lorewell.service.backend import Backend, LocalBackend, Method, Params, Result
from lorewell.service.base import FilePath, clock, folder_at
from lorewell.settings import read_settings, reveal
from lorewell.tasks.lifecycle import transfer
from lorewell.tasks.services import Services, directly
from lorewell.tasks.warehouse.table_files import write_tables
from lorewell.wiring import build_compressor, open_services

__all__ = ["AsyncLorewell", "FilePath", "Lorewell"]

# With an address, every other option is the server's to set.
_HTTP_OPTIONS = frozenset({"url", "api_key", "timeout", "date_order"})


def _forwarded(method: Method[Params, Result]) -> Callable[Concatenate["Lorewell", Params], Result]:
    """A method with the same signature and docstring, which hands the call to the backend."""

    def call(self: "Lorewell", /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        with span(method.__name__) as current:
            result = self._backend.call(method, *args, **kwargs)
            note_counts(current, result)
        return result

    update_wrapper(call, method)
    return call


class Lorewell(WorkingMemory):
    """Memories in a folder, which this object holds until it is closed, or at a server's address.

    With neither, it uses `LOREWELL_URL` if that is set, and otherwise `LOREWELL_HOME`. Threads may
    share it. `options` are `token_counter`, `runner`, and the `LOREWELL_*` variables in lower
    case, without the prefix. `encoder` may also be an object of your own.
    """

    _backend: Backend

    def __init__(self, home: FilePath | None = None, **options: Unpack[ClientOptions]) -> None:
        runner = options.pop("runner", directly)
        self._before_close: set[Callable[[Lorewell], None]] = set()
        if urls := _server_urls(home, options.get("url")):
            given = {name for name, value in options.items() if value is not None}
            if refused := sorted(given - _HTTP_OPTIONS):
                raise InvalidInputError(f"Only the server can be given {', '.join(refused)}.")
            settings = self._settings = read_settings(**options)
            cluster = Cluster(urls, reveal(settings.api_key), settings.timeout, settings.home)
            self._backend = HttpBackend(cluster, runner)
        else:
            encoder = options.get("encoder")
            name, own = (encoder, None) if isinstance(encoder, str) else (None, encoder)
            self._token_counter = options.pop("token_counter", None)
            self._settings = read_settings(**{**options, "home": home, "encoder": name})
            services = open_services(self._settings, encoder=own, token_counter=self._token_counter)
            self._backend = LocalBackend(services, runner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases the folder, or the connections to the servers."""
        try:
            for step in self._before_close:
                step(self)
        finally:
            self._backend.close()

    restore = staticmethod(LocalBackend.restore)

    # Ingest and the pipeline's runs
    ingest = _forwarded(LocalBackend.ingest)
    ingest_rows = _forwarded(LocalBackend.ingest_rows)
    set_fact = _forwarded(LocalBackend.set_fact)
    advance_offsets = _forwarded(LocalBackend.advance_offsets)
    write_status = _forwarded(LocalBackend.write_status)
    extract = _forwarded(LocalBackend.extract)
    nightly = _forwarded(LocalBackend.nightly)
    reindex = _forwarded(LocalBackend.reindex)
    backfill = _forwarded(LocalBackend.backfill)

    # Queries
    recall = _forwarded(LocalBackend.recall)
    briefing = _forwarded(LocalBackend.briefing)
    shared_memories = _forwarded(LocalBackend.shared_memories)
    facts = _forwarded(LocalBackend.facts)
    profile = _forwarded(LocalBackend.profile)
    tracked = _forwarded(LocalBackend.tracked)
    summaries = _forwarded(LocalBackend.summaries)
    questions = _forwarded(LocalBackend.questions)
    get = _forwarded(LocalBackend.get)
    history = _forwarded(LocalBackend.history)
    sources = _forwarded(LocalBackend.sources)
    events = _forwarded(LocalBackend.events)
    status = _forwarded(LocalBackend.status)
    count_tokens = _forwarded(LocalBackend.count_tokens)

    # Edits
    add = _forwarded(LocalBackend.add)
    correct = _forwarded(LocalBackend.correct)
    settle = _forwarded(LocalBackend.settle)
    pin = _forwarded(LocalBackend.pin)
    unpin = _forwarded(LocalBackend.unpin)
    delete = _forwarded(LocalBackend.delete)
    undo = _forwarded(LocalBackend.undo)

    # Saved values
    save_values = _forwarded(LocalBackend.save_values)
    get_value = _forwarded(LocalBackend.get_value)
    search_values = _forwarded(LocalBackend.search_values)
    user_namespaces = _forwarded(LocalBackend.user_namespaces)
    tenant_namespaces = _forwarded(LocalBackend.tenant_namespaces)

    # The flywheel
    flywheel = _forwarded(LocalBackend.flywheel)
    measures = _forwarded(LocalBackend.measures)
    set_ranker = _forwarded(LocalBackend.set_ranker)
    rankers = _forwarded(LocalBackend.rankers)
    roll_back_ranker = _forwarded(LocalBackend.roll_back_ranker)
    procedures = _forwarded(LocalBackend.procedures)
    roll_back_procedure = _forwarded(LocalBackend.roll_back_procedure)
    proposals = _forwarded(LocalBackend.proposals)
    approve_procedure = _forwarded(LocalBackend.approve_procedure)
    decline_procedure = _forwarded(LocalBackend.decline_procedure)
    shared_procedures = _forwarded(LocalBackend.shared_procedures)
    roll_back_shared_procedure = _forwarded(LocalBackend.roll_back_shared_procedure)
    datasets = _forwarded(LocalBackend.datasets)
    note_model = _forwarded(LocalBackend.note_model)
    opt_out = _forwarded(LocalBackend.opt_out)

    # Lifecycle
    erase = _forwarded(LocalBackend.erase)
    purge = _forwarded(LocalBackend.purge)
    backup = _forwarded(LocalBackend.backup)
    dead_letters = _forwarded(LocalBackend.dead_letters)
    replay = _forwarded(LocalBackend.replay)
    discard = _forwarded(LocalBackend.discard)
    export_lines = _forwarded(LocalBackend.export_lines)
    import_file = _forwarded(LocalBackend.import_file)

    # For a warehouse
    changes = _forwarded(LocalBackend.changes)
    table_lines = _forwarded(LocalBackend.table_lines)

    # A tenant's own types
    put_schema = _forwarded(LocalBackend.put_schema)
    schemas = _forwarded(LocalBackend.schemas)
    apply_schema = _forwarded(LocalBackend.apply_schema)

    # Access
    grant = _forwarded(LocalBackend.grant)
    revoke = _forwarded(LocalBackend.revoke)
    grants = _forwarded(LocalBackend.grants)
    put_key = _forwarded(LocalBackend.put_key)
    keys = _forwarded(LocalBackend.keys)

    # These run in the caller's process, as `compress`, `session` and `prompt` do.

    @span("ingest_file")
    def ingest_file(
        self,
        path: FilePath,
        *,
        user_id: str | None = None,
        columns: Mapping[str, str] | None = None,
        member: str | None = None,
        progress: bool = False,
    ) -> IngestReport:
        """Ingests a file of events, or another product's export.

        `user_id` is for rows that name no user. `columns` gives, for an event's field, the column
        that holds it: `{"content": "Message"}`. `member` is the user's name in a group export.
        """
        path, order, remarks = Path(path), self._settings.date_order, Remarks()
        rows = read_rows(
            path, date_order=order, user_id=user_id, columns=columns, member=member, remarks=remarks
        )
        report = self._backend.take_in(with_progress(rows, path) if progress else rows)
        warnings = (*remarks.warnings, *self._erase_deleted(remarks.deleted))
        return report + IngestReport(skipped=remarks.skipped, warnings=warnings)

    def _erase_deleted(self, deleted: Mapping[str, set[str]]) -> Iterator[str]:
        """Erases the imported copies of what an export says was deleted, and tells of it."""
        stored = [
            e for user, ids in deleted.items() for e in self.events(sorted(ids), user_id=user)
        ]
        for event in stored:
            self.erase(user_id=event.user_id, event_id=event.event_id, tenant=event.tenant)
        if stored:
            yield f"Erased what mem0 has deleted since it was imported: {len(stored):,} in all."

    def export(
        self, to: FilePath | BinaryIO, *, user_id: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Writes one user, or with no `user_id` the whole store, with all history."""
        lines = self.export_lines(user_id=user_id, tenant=tenant)
        if isinstance(to, str | os.PathLike):
            transfer.export_file(lines, Path(to))
        else:
            to.writelines(lines)

    @span("export_tables")
    def export_tables(self, folder: FilePath, *, tenant: str | None = None) -> TablesReport:
        """Writes facts, events, changes and feedback as Parquet, as in `folder/facts/*.parquet`.

        With no `tenant`, it covers every tenant that the caller may read.
        """
        return write_tables(self.table_lines(tenant=tenant), folder_at(folder))

    def set_schema(self, declared: Declaration, *, tenant: str = DEFAULT_TENANT) -> Schema:
        """As `put_schema`, from a TOML or JSON file, a pydantic model, or a list of types."""
        return self.put_schema(read_types(declared), tenant=tenant)

    def create_key(
        self,
        roles: KeyRole | Iterable[KeyRole],
        *,
        tenant: str | None = DEFAULT_TENANT,
        user_id: str | None = None,
        name: str = "",
    ) -> NewKey:
        """With `tenant=None` it reaches every tenant. The secret never leaves this process."""
        listed = [roles] if isinstance(roles, str) else roles
        made = NewKey.draw(roles=listed, tenant=tenant, user_id=user_id, name=name)
        self.put_key(made.key)
        return made

    def revoke_key(self, key_id: str) -> None:
        for key in self.keys():
            if key.id == key_id:
                return self.put_key(
                    key.model_copy(update={"revoked_at": key.revoked_at or clock()})
                )
        raise NotFoundError("Key not found. `lorewell keys list` shows the ids.")

    # For Lorewell's own server, flows and commands

    @property
    def is_remote(self) -> bool:
        """Whether calls go to a server."""
        return isinstance(self._backend, HttpBackend)

    @property
    def cluster(self) -> Cluster:
        """The servers that calls go to."""
        if isinstance(self._backend, HttpBackend):
            return self._backend.cluster
        raise LorewellError("This call needs a server's address, and the client has a folder.")

    @property
    def _services(self) -> Services:
        if isinstance(self._backend, LocalBackend):
            return self._backend._services
        raise LorewellError("This call needs the store's folder. A server does not offer it.")

    def _compressor(self, count_tokens: Callable[[str], int] | None, rewrite: bool) -> Compressor:
        counter = count_tokens or self._token_counter
        return build_compressor(self._settings, counter, rewrite=rewrite)


def _server_urls(home: FilePath | None, url: str | None) -> str | None:
    if home is None:
        return read_settings(url=url).url
    is_address = isinstance(home, str) and home.lower().startswith(("http://", "https://"))
    return str(home) if is_address else None


def _awaitable(
    method: Callable[Concatenate[Lorewell, Params], Result],
) -> Callable[Concatenate["AsyncLorewell", Params], Coroutine[Any, Any, Result]]:
    """A coroutine method with the same signature and docstring, which runs it on a thread."""

    async def call(self: "AsyncLorewell", /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        # In the caller's context, so that its spans are the parents of ours.
        work = partial(copy_context().run, method, self._well, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    update_wrapper(call, method)
    return call


class AsyncLorewell:
    """Every method of `Lorewell`, to be awaited, for a folder or an address alike.

    Up to `concurrency` calls run at once, on threads of its own. A call that is cancelled after
    it has started still takes effect.
    """

    def __init__(
        self,
        home: FilePath | None = None,
        *,
        concurrency: int = 32,
        **options: Unpack[ClientOptions],
    ) -> None:
        self._threads = ThreadPoolExecutor(concurrency, "lorewell")
        self._well = Lorewell(home, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Waits for the calls under way, then releases the folder or the connections."""
        await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._well.close)

    @staticmethod
    async def restore(
        folder: FilePath,
        home: FilePath | None = None,
        *,
        receipts: Iterable[Receipt | FilePath] = (),
        **settings: Unpack[SettingOptions],
    ) -> RestoreReport:
        """As `Lorewell.restore`."""
        work = partial(Lorewell.restore, folder, home, receipts=receipts, **settings)
        return await asyncio.to_thread(work)

    # Ingest and the pipeline's runs
    ingest = _awaitable(Lorewell.ingest)
    ingest_rows = _awaitable(Lorewell.ingest_rows)
    set_fact = _awaitable(Lorewell.set_fact)
    advance_offsets = _awaitable(Lorewell.advance_offsets)
    write_status = _awaitable(Lorewell.write_status)
    extract = _awaitable(Lorewell.extract)
    nightly = _awaitable(Lorewell.nightly)
    reindex = _awaitable(Lorewell.reindex)
    backfill = _awaitable(Lorewell.backfill)

    # Queries
    recall = _awaitable(Lorewell.recall)
    briefing = _awaitable(Lorewell.briefing)
    shared_memories = _awaitable(Lorewell.shared_memories)
    facts = _awaitable(Lorewell.facts)
    profile = _awaitable(Lorewell.profile)
    tracked = _awaitable(Lorewell.tracked)
    summaries = _awaitable(Lorewell.summaries)
    questions = _awaitable(Lorewell.questions)
    get = _awaitable(Lorewell.get)
    history = _awaitable(Lorewell.history)
    sources = _awaitable(Lorewell.sources)
    events = _awaitable(Lorewell.events)
    status = _awaitable(Lorewell.status)
    count_tokens = _awaitable(Lorewell.count_tokens)

    # Edits
    add = _awaitable(Lorewell.add)
    correct = _awaitable(Lorewell.correct)
    settle = _awaitable(Lorewell.settle)
    pin = _awaitable(Lorewell.pin)
    unpin = _awaitable(Lorewell.unpin)
    delete = _awaitable(Lorewell.delete)
    undo = _awaitable(Lorewell.undo)

    # Saved values
    save_values = _awaitable(Lorewell.save_values)
    get_value = _awaitable(Lorewell.get_value)
    search_values = _awaitable(Lorewell.search_values)
    user_namespaces = _awaitable(Lorewell.user_namespaces)
    tenant_namespaces = _awaitable(Lorewell.tenant_namespaces)

    # The flywheel
    flywheel = _awaitable(Lorewell.flywheel)
    measures = _awaitable(Lorewell.measures)
    set_ranker = _awaitable(Lorewell.set_ranker)
    rankers = _awaitable(Lorewell.rankers)
    roll_back_ranker = _awaitable(Lorewell.roll_back_ranker)
    procedures = _awaitable(Lorewell.procedures)
    roll_back_procedure = _awaitable(Lorewell.roll_back_procedure)
    proposals = _awaitable(Lorewell.proposals)
    approve_procedure = _awaitable(Lorewell.approve_procedure)
    decline_procedure = _awaitable(Lorewell.decline_procedure)
    shared_procedures = _awaitable(Lorewell.shared_procedures)
    roll_back_shared_procedure = _awaitable(Lorewell.roll_back_shared_procedure)
    datasets = _awaitable(Lorewell.datasets)
    note_model = _awaitable(Lorewell.note_model)
    opt_out = _awaitable(Lorewell.opt_out)

    # Lifecycle
    erase = _awaitable(Lorewell.erase)
    purge = _awaitable(Lorewell.purge)
    backup = _awaitable(Lorewell.backup)
    dead_letters = _awaitable(Lorewell.dead_letters)
    replay = _awaitable(Lorewell.replay)
    discard = _awaitable(Lorewell.discard)
    export_lines = _awaitable(Lorewell.export_lines)
    import_file = _awaitable(Lorewell.import_file)

    # For a warehouse
    changes = _awaitable(Lorewell.changes)
    table_lines = _awaitable(Lorewell.table_lines)

    # A tenant's own types
    put_schema = _awaitable(Lorewell.put_schema)
    schemas = _awaitable(Lorewell.schemas)
    apply_schema = _awaitable(Lorewell.apply_schema)

    # Access
    grant = _awaitable(Lorewell.grant)
    revoke = _awaitable(Lorewell.revoke)
    grants = _awaitable(Lorewell.grants)
    put_key = _awaitable(Lorewell.put_key)
    keys = _awaitable(Lorewell.keys)

    # In the caller's process
    ingest_file = _awaitable(Lorewell.ingest_file)
    export = _awaitable(Lorewell.export)
    export_tables = _awaitable(Lorewell.export_tables)
    set_schema = _awaitable(Lorewell.set_schema)
    create_key = _awaitable(Lorewell.create_key)
    revoke_key = _awaitable(Lorewell.revoke_key)
    compress = _awaitable(Lorewell.compress)
    session = _awaitable(Lorewell.session)
    prompt = _awaitable(Lorewell.prompt)
