"""Exporting users with their whole history, and importing them with no extraction.

An export is JSON Lines: a header, then one line for each user.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from lorewell.core.lifecycle.revision import rederived
from lorewell.core.lifecycle.tombstones import TombstoneSet, opted_out
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import (
    InvalidInputError,
    NewerFormatError,
    NotFoundError,
    validating,
)
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.memory.storage import ChangeSet, DeadLetter, Records
from lorewell.schemas.reports import ImportReport
from lorewell.schemas.totals import total
from lorewell.tasks.flywheel.consent import opt_out
from lorewell.tasks.ingest.rejections import park
from lorewell.tasks.ingest.withhold import storable_letters
from lorewell.tasks.lifecycle.erase import is_empty, uncovered
from lorewell.tasks.services import Services

FORMAT_VERSION = 3

_OTHER_FORMATS = {".csv", ".tsv", ".xlsx", ".parquet", ".zip", ".gz", ".xz", ".zst"}


class _Header(Frozen):
    lorewell_export: int
    users: int
    dead_letters: tuple[DeadLetter, ...] = ()
    """The dead letters that belong to no exported user."""
    schemas: tuple[Schema, ...] = ()


class _User(Records):
    scope: Scope
    opted_out: bool = False


def export_lines(services: Services, scope: Scope | None) -> Iterator[bytes]:
    """One user, or with no scope the whole store."""
    if scope and services.store.user(scope).user_state().version == 0:
        raise NotFoundError("User not found.")
    services.recaller.save_usage()
    scopes: Sequence[Scope] = (
        [scope] if scope else [state.scope for state in services.store.user_states()]
    )
    exported = set(scopes)
    dead_letters = (
        [] if scope else [e for e in services.store.dead_letters() if e.scope not in exported]
    )
    schemas = services.store.schemas
    header = _Header(
        lorewell_export=FORMAT_VERSION,
        users=len(scopes),
        dead_letters=tuple(dead_letters),
        schemas=tuple(schemas.of(scope.tenant)) if scope else schemas.all,
    )
    yield header.model_dump_json().encode() + b"\n"
    for each in scopes:
        stored = services.store.user(each)
        user = _User(
            scope=each, opted_out=bool(opted_out(stored.tombstones())), **dict(stored.records())
        )
        yield user.model_dump_json(exclude_none=True).encode() + b"\n"


def joint_header(lines: Iterable[bytes]) -> bytes:
    """One header for the concatenated exports of several servers."""
    headers = [_Header.model_validate_json(line) for line in lines]
    joint = total(headers).model_copy(
        update={"lorewell_export": headers[0].lorewell_export, "schemas": headers[0].schemas}
    )
    return joint.model_dump_json().encode() + b"\n"


def export_file(lines: Iterable[bytes], path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InvalidInputError(
            f"An export is JSON Lines, not {path.suffix}. End its name in .jsonl. For Parquet, "
            "use `lorewell export-tables`."
        )
    unfinished = path.with_name(f"{path.name}.partial")
    try:
        unfinished.touch(mode=0o600)
        with unfinished.open("wb") as file:
            file.writelines(lines)
        unfinished.replace(path)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        unfinished.unlink(missing_ok=True)


def import_file(services: Services, path: Path, now: datetime) -> ImportReport:
    take, schemas = partial(import_user, services, now=now), services.store.schemas
    return import_through(
        path,
        take,
        lambda letters: park(services.store, storable_letters(services, letters)),
        partial(opt_out, services, now=now, opted_out=True),
        lambda given: schemas.adopt(each for each in given if not schemas.current(each.tenant)),
    )


def import_through(
    path: Path,
    take: Callable[[Scope, Records], bool],
    park_dead_letters: Callable[[Sequence[DeadLetter]], object],
    keep_out: Callable[[Scope], object],
    adopt_schemas: Callable[[Sequence[Schema]], object],
) -> ImportReport:
    """Reads the file twice, so that a damaged one is refused before anything is written.

    `adopt_schemas` must leave alone a tenant that has a schema of its own.
    """
    try:
        with path.open("rb") as file:
            header = _header(file, path)
            if (found := sum(1 for _ in _users(file, path))) != header.users:
                raise InvalidInputError(f"{path} holds {found} of its {header.users} users.")
            adopt_schemas(header.schemas)
            file.seek(0)
            file.readline()
            imported = 0
            for user in _users(file, path):
                if user.opted_out:
                    keep_out(user.scope)
                imported += take(user.scope, user)
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    park_dead_letters(header.dead_letters)
    return ImportReport(users=imported, skipped_users=header.users - imported)


def import_user(services: Services, scope: Scope, user: Records, now: datetime) -> bool:
    stored = services.store.user(scope)
    with services.store.user_lock(scope):
        user_state = stored.user_state()
        left = uncovered(scope, user, TombstoneSet(stored.tombstones()))
        if user_state.version or is_empty(left):
            return False
        if withholder := services.declared.withholder(scope.tenant):
            left = withholder.records(left)
        if left != user:
            left = rederived(user_state, user, left, now, rewrite=False)
        services.commit(ChangeSet(user_state, left))
        return True


def _header(file: BinaryIO, path: Path) -> _Header:
    try:
        header = _Header.model_validate_json(file.readline())
    except ValidationError:
        raise InvalidInputError(
            f"{path} is not a Lorewell export. For events, use ingest."
        ) from None
    if header.lorewell_export > FORMAT_VERSION:
        raise NewerFormatError(f"{path} was exported by a later release. Upgrade Lorewell.")
    return header


def _users(file: BinaryIO, path: Path) -> Iterator[_User]:
    for number, line in enumerate(file, start=2):
        with validating(f"{path}, line {number}: "):
            if line.strip():
                yield _User.model_validate_json(line)
