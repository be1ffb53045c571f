"""The client. `lorewell.api.operations` says which of its methods an owner serves."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Self

from lorewell.context import Compressor
from lorewell.context.methods import Counter, WorkingMemory
from lorewell.core import disputes, outlines
from lorewell.infra.files import read_rows
from lorewell.infra.meter import Meter
from lorewell.infra.progress import with_progress
from lorewell.schemas.access import ApiKey, Grant, KeyRole, NewKey
from lorewell.schemas.errors import (
    AccessError,
    InvalidInputError,
    NotFoundError,
    check_encodable,
    checked,
)
from lorewell.schemas.event import DEFAULT_TENANT, Event, LoggedEvent, Scope
from lorewell.schemas.health import WriteStatus
from lorewell.schemas.keeping import (
    BackfillReport,
    Backup,
    PurgeReport,
    Receipt,
    RestoreReport,
    Selection,
)
from lorewell.schemas.ledger import Change
from lorewell.schemas.memory import Fact, Kind, Memory, Question, Summary
from lorewell.schemas.ports import Encoder
from lorewell.schemas.ranker import Weights
from lorewell.schemas.recall import Query, Recall
from lorewell.schemas.reports import (
    ImportReport,
    IngestReport,
    LLMReport,
    NightlyReport,
    StoreStatus,
)
from lorewell.schemas.rows import Row
from lorewell.schemas.storage import DeadLetter
from lorewell.settings import read_settings
from lorewell.tasks import dead_letters, llm_queue, reindex, transfer
from lorewell.tasks.backfill import backfill
from lorewell.tasks.by_hand import Editor
from lorewell.tasks.erase import erase
from lorewell.tasks.ingest import Note, ingest
from lorewell.tasks.night import Budget
from lorewell.tasks.nightly import nightly
from lorewell.tasks.restore import restore
from lorewell.tasks.services import Runner, Services, directly
from lorewell.tasks.writes import MOST_WAIT_SECONDS, write_status
from lorewell.wiring import build_compressor, open_services

FilePath = str | os.PathLike[str]


class Lorewell(WorkingMemory):
    """Memories in a folder, which this object owns until it is closed, or at an owner's address.

    With neither, it is `LOREWELL_URL` if that is set, and otherwise `LOREWELL_HOME`. Threads may
    share it. `settings` are the `LOREWELL_*` variables in lower case, without the prefix.
    `runner` wraps each step of the pipeline, as the flows do to make a task of it.
    """

    def __new__(cls, home: FilePath | None = None, **options: object) -> "Lorewell":
        is_address = isinstance(home, str) and home.lower().startswith(("http://", "https://"))
        if is_address or (home is None and read_settings(url=options.get("url")).url):
            from lorewell.remote.client import Remote

            return super().__new__(Remote)
        return super().__new__(cls)

    def __init__(
        self,
        home: FilePath | None = None,
        *,
        encoder: str | Encoder | None = None,
        token_counter: Callable[[str], int] | None = None,
        runner: Runner = directly,
        **settings: object,
    ) -> None:
        name, own = (encoder, None) if isinstance(encoder, str) else (None, encoder)
        self._settings = read_settings(home=home, encoder=name, **settings)
        self._run = runner
        self._token_counter = token_counter
        self._services = open_services(self._settings, encoder=own, token_counter=token_counter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._services.close()

    # The pipeline

    def ingest(self, events: Iterable[Mapping[str, object] | Event]) -> IngestReport:
        """Returns once the events are durable, and their episodes and local facts recallable."""
        if isinstance(events, str | os.PathLike):
            raise InvalidInputError("ingest takes events. For a file, call ingest_file.")
        given = [events] if isinstance(events, Mapping | Event) else events
        rows = (Row("python", f"item {at}", event) for at, event in enumerate(given, start=1))
        ids: list[str | None] = []
        report = self._take_in(rows, lambda read: ids.append(getattr(read, "event_id", None)))
        return report.model_copy(update={"event_ids": tuple(ids)})

    def ingest_rows(self, rows: Iterable[Row]) -> IngestReport:
        """As `ingest`, for a reader that knows each row's place and why it could not be read."""
        return self._take_in(map(_well_labelled, rows))

    def ingest_file(self, path: FilePath, *, progress: bool = False) -> IngestReport:
        """Ingests a JSONL, JSON, CSV or Parquet file of events."""
        rows = read_rows(Path(path), date_order=self._settings.date_order)
        return self._take_in(with_progress(rows, Path(path)) if progress else rows)

    def write_status(
        self,
        event_id: str,
        *,
        user_id: str,
        wait: float = 0,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> WriteStatus:
        """How far an event has come. It waits up to `wait` seconds for `done` or `failed`."""
        if not 0 <= wait <= MOST_WAIT_SECONDS:
            raise InvalidInputError(f"wait is 0 to {MOST_WAIT_SECONDS} seconds.")
        check_encodable(event_id=event_id)
        author = self._scope(user_id, tenant)
        return write_status(self._services, author, space, event_id, wait)

    def extract(self) -> LLMReport:
        """Has the LLM read the queued events now, instead of at the next nightly run."""
        budget = Budget(Meter(self._services.llm_token_cap))
        return llm_queue.drain(self._services, budget, _now()) + llm_queue.spending(budget.meter)

    def nightly(self, now: datetime | None = None, *, force: bool = False) -> NightlyReport:
        """With `force`, a failed gate is reported but holds nobody back."""
        return nightly(self._services, _aware(now, "now") or _now(), force=force, run=self._run)

    def reindex(self) -> int:
        """Encodes every memory again with the configured encoder. Returns how many users."""
        return reindex.reencode_everyone(self._services)

    def backfill(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        user_id: str | None = None,
        dry_run: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> BackfillReport:
        """Extracts facts from stored events again, and queues them for the LLM if one is set.

        Deletes and pins hold. A dry run counts the changes and estimates the LLM's tokens.
        """
        since, until = _aware(since, "since"), _aware(until, "until")
        scope = self._scope_or_all(user_id, tenant, "a backfill")
        return backfill(self._services, scope, since, until, _now(), dry_run=dry_run)

    def set_ranker(self, weights: Weights | None, *, tenant: str = DEFAULT_TENANT) -> None:
        """Gives a tenant its own ranking weights, or with None the shipped ones again."""
        check_encodable(tenant=tenant)
        if weights:
            check_encodable(encoder=weights.encoder, signals="".join(weights.signals))
        self._services.recaller.rankers.set(tenant, weights)

    # Reading

    def recall(
        self,
        query: str,
        *,
        user_id: str,
        k: int = 10,
        budget: int | None = None,
        as_of: datetime | None = None,
        history: bool = False,
        kinds: Iterable[Kind] | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        min_score: float = 0,
        recent: Sequence[str] = (),
        gate: bool = False,
        deep: bool = False,
        explain: bool = False,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Recall:
        """The best `k` memories whose context block fits in `budget` tokens.

        `recent` holds the turns before the query, for a follow-up. With `gate`, a turn that needs
        no memory gets none. `deep` is slower, and asks the reranker and the LLM that are set.
        """
        check_encodable(agent_id=agent_id, session_id=session_id)
        request = checked(
            Query,
            text=query,
            k=k,
            budget=budget,
            as_of=as_of,
            history=history,
            kinds=kinds,
            agent_id=agent_id,
            session_id=session_id,
            min_score=min_score,
            recent=recent,
            gate=gate,
            deep=deep,
            explain=explain,
        )
        return self._services.recaller.recall(
            self._readable(user_id, space, tenant), request, _now()
        )

    def facts(
        self,
        *,
        user_id: str,
        as_of: datetime | None = None,
        history: bool = False,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Fact]:
        """The live facts, or those that held at `as_of`; with `history`, all the others too."""
        as_of, now = _aware(as_of, "as_of"), _now()
        found = (m for m in self._memories(user_id, tenant, "fact", space) if m.kind == "fact")
        shown = [fact for fact in found if fact.is_shown(now, as_of, history)]
        return sorted(shown, key=lambda fact: (fact.valid_from, fact.first_seen, fact.id))

    def profile(self, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Fact]:
        """The live facts that say who the user is, the most important first."""
        return outlines.profile(self.facts(user_id=user_id, tenant=tenant), _now())

    def summaries(self, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Summary]:
        found = (m for m in self._memories(user_id, tenant, "summary") if m.kind == "summary")
        kept = (summary for summary in found if summary.status != "deleted")
        return sorted(kept, key=lambda summary: (summary.first_seen, summary.id))

    def questions(self, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Question]:
        """What to ask the user to settle their open disputes."""
        return disputes.questions(self.facts(user_id=user_id, tenant=tenant))

    def get(
        self,
        memory_id: str,
        *,
        user_id: str,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> Memory:
        return self._editor(user_id, tenant, space).get(memory_id)

    def history(
        self, memory_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[Change]:
        """Every change to a memory, oldest first."""
        return self._editor(user_id, tenant).history(memory_id)

    def sources(
        self,
        memory_id: str,
        *,
        user_id: str,
        space: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> list[LoggedEvent]:
        return self._editor(user_id, tenant, space).sources(memory_id)

    def events(
        self, event_ids: Iterable[str], *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[LoggedEvent]:
        """The stored events with these ids, in that order. An unknown id is left out."""
        return self._editor(user_id, tenant).events(event_ids)

    def status(self) -> StoreStatus:
        return self._services.store.status(_now())

    def count_tokens(self, text: str) -> int:
        """By the counter that budgets use: `token_counter`, or else an estimate."""
        return self._services.recaller.count_tokens(text)

    # By hand

    def add(
        self,
        text: str,
        *,
        user_id: str,
        expires: datetime | None = None,
        spare_pinned: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> Fact:
        """Stores a ready-made fact, with no LLM call.

        With `spare_pinned`, here as in `correct` and `delete`, an edit that would supersede,
        reword or hide a pinned memory is refused.
        """
        editor = self._editor(user_id, tenant, spare_pinned=spare_pinned)
        return editor.add(text, _aware(expires, "expires"))

    def correct(
        self,
        memory_id: str,
        text: str,
        *,
        user_id: str,
        spare_pinned: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> Fact:
        """Supersedes a fact with this one."""
        return self._editor(user_id, tenant, spare_pinned=spare_pinned).correct(memory_id, text)

    def settle(self, memory_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> Fact:
        """Ends a dispute in favour of this fact."""
        return self._editor(user_id, tenant).settle(memory_id)

    def pin(self, memory_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Change]:
        """A pinned memory never fades."""
        return self._editor(user_id, tenant).pin(memory_id)

    def unpin(self, memory_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Change]:
        return self._editor(user_id, tenant).unpin(memory_id)

    def delete(
        self,
        memory_id: str,
        *,
        user_id: str,
        keep_passages: bool = False,
        spare_pinned: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Change]:
        """Hides a memory, and with a fact the passages that state it. It can be undone."""
        editor = self._editor(user_id, tenant, spare_pinned=spare_pinned)
        return editor.delete(memory_id, keep_passages=keep_passages)

    def undo(self, change_id: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Change]:
        """Takes back what caused a change, for good: no later run makes that change again."""
        return self._editor(user_id, tenant).undo(change_id)

    # Erasure and backups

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
        return erase(self._services, self._scope(user_id, tenant), part, _now())

    def purge(self) -> PurgeReport:
        """Rewrites the files that still hold erased bytes, as every nightly run does."""
        return self._services.store.purge()

    def backup(self, folder: FilePath) -> Backup:
        """Copies the store into a new or empty folder, while it goes on serving."""
        return self._services.store.backup(_folder(folder).absolute(), _now())

    @staticmethod
    def restore(
        folder: FilePath, home: FilePath | None = None, **settings: object
    ) -> RestoreReport:
        """Replaces the store at `home`, which must be closed. What it has erased stays erased."""
        chosen = read_settings(home=home, **settings)

        def open_at(staging: Path) -> Services:
            return open_services(chosen.model_copy(update={"home": staging}))

        return restore(_folder(folder), chosen.home.expanduser(), open_at, _now())

    # Spaces and API keys

    def grant(
        self, space: str, *, user_id: str, write: bool = True, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Lets a user, or an agent under its own user id, read a space and contribute to it."""
        grant = checked(Grant, tenant=tenant, space=space, user_id=user_id, write=write)
        self._services.store.keyring.put_grant(grant)

    def revoke(self, space: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> None:
        """What the user has contributed stays, until it is erased."""
        grant = checked(Grant, tenant=tenant, space=space, user_id=user_id)
        self._services.store.keyring.drop_grants(grant.tenant, grant.user_id, grant.space)

    def grants(self, space: str | None = None, *, tenant: str = DEFAULT_TENANT) -> list[Grant]:
        check_encodable(space=space, tenant=tenant)
        return self._services.store.keyring.grants(space=space, tenant=str(tenant))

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
                return self.put_key(key.model_copy(update={"revoked_at": key.revoked_at or _now()}))
        raise NotFoundError("Key not found. `lorewell keys list` shows the ids.")

    def put_key(self, key: ApiKey) -> None:
        """Adds a key by the SHA-256 of its secret, or replaces the one with that hash."""
        check_encodable(id=key.id, name=key.name)
        self._services.store.keyring.put_key(key)

    def keys(self) -> list[ApiKey]:
        return self._services.store.keyring.keys()

    # Dead letters, export and import

    def dead_letters(self) -> list[DeadLetter]:
        return self._services.store.dead_letters()

    def replay(self, letter_id: str, fixed: Mapping[str, object] | None = None) -> IngestReport:
        """Tries a dead letter again, as it is or as `fixed`."""
        letter = dead_letters.find(self._services, letter_id)
        return dead_letters.replay(self._services, letter, fixed, _now())

    def discard(self, letter_id: str) -> None:
        self._services.store.unpark(dead_letters.find(self._services, letter_id))

    def export(
        self, to: FilePath | BinaryIO, *, user_id: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Writes one user, or with no `user_id` the whole store, with all history."""
        lines = self.export_lines(user_id=user_id, tenant=tenant)
        if isinstance(to, str | os.PathLike):
            transfer.export_file(lines, Path(to))
        else:
            to.writelines(lines)

    def export_lines(
        self, *, user_id: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> Iterator[bytes]:
        """An export as JSON Lines: a header, then one line for each user."""
        scope = self._scope_or_all(user_id, tenant, "an export")
        return transfer.export_lines(self._services, scope)

    def import_file(self, path: FilePath) -> ImportReport:
        """Takes in the users of an export that this store does not have yet."""
        return transfer.import_file(self._services, Path(path), _now())

    def _take_in(self, rows: Iterable[Row], note: Note | None = None) -> IngestReport:
        return ingest(self._services, rows, _now(), run=self._run, note=note)

    def _readable(self, user_id: str, space: str | None, tenant: str) -> Scope:
        user = self._scope(user_id, tenant)
        scope, keyring = user.or_space(space), self._services.store.keyring
        if scope.is_space and not keyring.grants(user.tenant, scope.user_id, user.user_id):
            raise AccessError("This user has no grant to that space.")
        return scope

    def _compressor(self, count_tokens: Counter | None, rewrite: bool) -> Compressor:
        counter = count_tokens or self._token_counter
        return build_compressor(self._settings, counter, rewrite=rewrite)

    def _scope(self, user_id: str, tenant: str) -> Scope:
        return checked(Scope, tenant=tenant, user_id=user_id)

    def _scope_or_all(self, user_id: str | None, tenant: str, work: str) -> Scope | None:
        if user_id is None and tenant != DEFAULT_TENANT:
            raise InvalidInputError(f"A tenant narrows {work} only together with a user.")
        return None if user_id is None else self._scope(user_id, tenant)

    def _editor(
        self, user_id: str, tenant: str, space: str | None = None, *, spare_pinned: bool = False
    ) -> Editor:
        scope = self._readable(user_id, space, tenant)
        return Editor(self._services, scope, _now(), spare_pinned=spare_pinned)

    def _memories(
        self, user_id: str, tenant: str, kind: Kind, space: str | None = None
    ) -> list[Memory]:
        return self._services.store.user(self._readable(user_id, space, tenant)).memories(kind=kind)


def _now() -> datetime:
    return datetime.now(UTC)


def _well_labelled(row: Row) -> Row:
    check_encodable(source=row.source, place=row.place, problem=row.problem)
    return row


def _folder(given: FilePath) -> Path:
    check_encodable(folder=(name := os.fspath(given)))
    if "\0" in name:
        raise InvalidInputError("folder: must not hold a NUL")
    return Path(name).expanduser()


def _aware(moment: datetime | None, name: str) -> datetime | None:
    if moment is not None and not (isinstance(moment, datetime) and moment.tzinfo):
        raise InvalidInputError(f"{name} must be a datetime with a time zone.")
    return moment
