"""Changing memories by hand."""

from datetime import date, datetime
from typing import Literal

from lorewell.schemas.errors import checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.memory.amendment import Amendment
from lorewell.schemas.memory.ledger import Change
from lorewell.schemas.memory.memories import Fact
from lorewell.service.base import Base, aware, project_named


class Edits(Base):
    def add(
        self,
        text: str,
        *,
        user_id: str,
        expires: datetime | None = None,
        project: str | None = None,
        spare_pinned: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> Fact:
        """Stores a ready-made fact, with no LLM call.

        With `spare_pinned`, here as in `correct` and `delete`, an edit that would supersede,
        reword or hide a pinned memory or a keyed fact is refused.
        """
        editor = self._editor(user_id, tenant, spare_pinned=spare_pinned)
        return editor.add(text, aware(expires, "expires"), project_named(project))

    def correct(
        self,
        memory_id: str,
        text: str | None = None,
        *,
        user_id: str,
        subject: str | None = None,
        predicate: str | None = None,
        object: str | None = None,
        valid_from: datetime | None = None,
        valid_to: datetime | Literal["open"] | None = None,
        happens_on: date | None = None,
        never_true: bool = False,
        spare_pinned: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> Fact:
        """Replaces a fact with a text, or changes the parts of it that are given.

        The old fact stays true of its time, unless `never_true` retracts it. Returns the fact
        in its place or, if there is none, the retracted one.
        """
        asked = checked(
            Amendment,
            text=text,
            subject=subject,
            predicate=predicate,
            object=object,
            valid_from=aware(valid_from, "valid_from"),
            valid_to=valid_to if isinstance(valid_to, str) else aware(valid_to, "valid_to"),
            happens_on=happens_on,
            never_true=never_true,
        )
        return self._editor(user_id, tenant, spare_pinned=spare_pinned).correct(memory_id, asked)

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

    def undo(
        self,
        change_id: str,
        *,
        user_id: str,
        keep_passages: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> list[Change]:
        """Reverts a change and its cause, so that no later run makes it again.

        If a turn caused it, that passage is hidden too, unless `keep_passages` is set.
        """
        return self._editor(user_id, tenant).undo(change_id, keep_passages=keep_passages)
