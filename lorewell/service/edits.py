"""Changing memories by hand."""

from datetime import datetime

from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.memory.ledger import Change
from lorewell.schemas.memory.memories import Fact
from lorewell.service.base import Base, aware


class Edits(Base):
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
        return editor.add(text, aware(expires, "expires"))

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
        """Reverts a change and its cause, so that no later run makes it again."""
        return self._editor(user_id, tenant).undo(change_id)
