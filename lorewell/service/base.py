"""What the parts of the local backend share."""

import os
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ConfigDict

from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import AccessError, InvalidInputError, check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Project, Scope
from lorewell.tasks.edits import Editor
from lorewell.tasks.services import Runner, Services

FilePath = str | os.PathLike[str]


class Base:
    """The state that `LocalBackend` sets, and the checks on whose memories a call touches."""

    _services: Services
    _run: Runner

    def _user(self, user_id: str, tenant: str) -> Scope:
        return self._services.store.spellings.user(user_scope(user_id, tenant))

    def _every_spelling(self, user_id: str, tenant: str) -> list[Scope]:
        return self._services.store.spellings.all_of(user_scope(user_id, tenant))

    def _tenant(self, tenant: str) -> str:
        check_encodable(tenant=tenant)
        return self._services.store.spellings.tenant(str(tenant))

    def _readable(self, user_id: str, space: str | None, tenant: str) -> Scope:
        user, store = self._user(user_id, tenant), self._services.store
        scope = store.spellings.space(user, space)
        if scope.is_space and scope.user_id not in store.api_keys.spaces_of(user):
            raise AccessError("This user has no grant to that space.")
        return scope

    def _scope_or_all(self, user_id: str | None, tenant: str, work: str) -> Scope | None:
        if user_id is None and tenant != DEFAULT_TENANT:
            raise InvalidInputError(
                f"Pass user_id as well: {work} cannot be limited to a tenant alone."
            )
        return None if user_id is None else self._user(user_id, tenant)

    def _editor(
        self, user_id: str, tenant: str, space: str | None = None, *, spare_pinned: bool = False
    ) -> Editor:
        scope = self._readable(user_id, space, tenant)
        return Editor(self._services, scope, clock(), spare_pinned=spare_pinned)


def user_scope(user_id: str, tenant: str) -> Scope:
    return checked(Scope, tenant=tenant, user_id=user_id)


class _InProject(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    project: Project | None


def project_named(project: str | None) -> str | None:
    """A caller's name for a project, checked and spelled as in events."""
    return checked(_InProject, project=project).project


def folder_at(given: FilePath) -> Path:
    check_encodable(folder=(name := os.fspath(given)))
    if "\0" in name:
        raise InvalidInputError("folder: must not hold a NUL")
    return Path(name).expanduser()


def clock() -> datetime:
    return datetime.now(UTC)


def aware(moment: datetime | None, name: str) -> datetime | None:
    if moment is not None and not (isinstance(moment, datetime) and moment.tzinfo):
        raise InvalidInputError(f"{name} must be a datetime with a time zone.")
    return moment
