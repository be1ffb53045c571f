"""LangGraph's `BaseStore`, over the saved values of Lorewell's users."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from lorewell.client import AsyncLorewell, Lorewell
from lorewell.core.memory.saved_values import matcher
from lorewell.schemas.errors import InvalidInputError, checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.memory.saved_values import SavedValue, ValueQuery, ValueWrite

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        get_text_at_path,
    )
except ModuleNotFoundError as error:
    error.add_note("LorewellStore needs LangGraph: pip install 'lorewell[langgraph]'")
    raise

__all__ = ["LorewellStore"]

Namespace = tuple[str, ...]

_ANY = "*"
_WHOLE_VALUE = "$"


class LorewellStore(BaseStore):
    """Keeps each item with the user whose id is the namespace's label at `user_at`.

    A namespace that is too short for that belongs to the user named by its first label. `fields`
    are the paths in a value that a search by meaning reads, unless a `put` names others.
    """

    def __init__(
        self,
        well: Lorewell | AsyncLorewell,
        *,
        user_at: int = 0,
        fields: Sequence[str] = (_WHOLE_VALUE,),
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        if user_at < 0:
            raise InvalidInputError("user_at counts from 0, at the start of the namespace.")
        self._well = well._well if isinstance(well, AsyncLorewell) else well
        self._user_at, self._tenant = user_at, tenant
        self._fields = [fields] if isinstance(fields, str) else fields

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch do not see its writes."""
        results: list[Result] = []
        writes: defaultdict[str, list[ValueWrite]] = defaultdict(list)
        for op in ops:
            if not isinstance(op, PutOp):
                results.append(self._read(op))
                continue
            results.append(None)
            if op.namespace or op.value is not None:
                writes[self._user_of(op.namespace)].append(self._write_of(op))
        for user_id, own in writes.items():
            self._well.save_values(own, user_id=user_id, tenant=self._tenant)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return self._get(op) if op.namespace else None
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._list(op)
        raise ValueError(f"Unknown operation type: {type(op)}")

    def _get(self, op: GetOp) -> Item | None:
        found = self._well.get_value(
            op.namespace, op.key, user_id=self._user_of(op.namespace), tenant=self._tenant
        )
        return Item(**_item_fields(found)) if found else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        page = {"limit": op.limit, "offset": op.offset}
        asked = checked(
            ValueQuery, prefix=op.namespace_prefix, query=op.query, filter=op.filter, **page
        )
        matcher(asked.filter or {})  # A bad filter is refused even if there is no user to ask.
        users, skipped = self._users_under(asked.prefix), 0
        if len(users) > 1:  # Any one of them may fill the page, and all those before it.
            asked = asked.model_copy(update={"limit": op.offset + op.limit, "offset": 0})
            skipped = op.offset
        found = [
            each
            for user_id in users
            for each in self._well.search_values(asked, user_id=user_id, tenant=self._tenant)
        ]
        # Two spellings of an id are one user, who has then answered twice.
        found = sorted({it.saved.id: it for it in found}.values(), key=lambda it: it.rank)
        return [
            SearchItem(**_item_fields(each.saved), score=each.score)
            for each in found[skipped : skipped + op.limit]
        ]

    def _list(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefixes = (each.path for each in conditions if each.match_type == "prefix")
        named = (path[self._user_at] for path in prefixes if len(path) > self._user_at)
        if user_id := next((name for name in named if name != _ANY), None):
            namespaces = self._well.user_namespaces(user_id=user_id, tenant=self._tenant)
        else:
            namespaces = self._well.tenant_namespaces(tenant=self._tenant)
        wanted = (each for each in namespaces if all(_meets(each, it) for it in conditions))
        return sorted({each[: op.max_depth] for each in wanted})[op.offset : op.offset + op.limit]

    def _write_of(self, op: PutOp) -> ValueWrite:
        if op.ttl is not None:
            raise NotImplementedError("TTL is not supported by LorewellStore.")
        write = checked(ValueWrite, namespace=op.namespace, key=op.key, value=op.value)
        if write.value is None or op.index is False:
            return write
        paths = self._fields if op.index is None else op.index
        texts = (text for path in paths for text in get_text_at_path(write.value, path))
        return write.model_copy(update={"texts": tuple(texts)})

    def _user_of(self, namespace: Namespace) -> str:
        if not namespace:
            raise InvalidInputError("Namespace cannot be empty.")
        return namespace[self._user_at if len(namespace) > self._user_at else 0]

    def _users_under(self, prefix: Namespace) -> set[str]:
        if len(prefix) > self._user_at:
            return {self._user_of(prefix)}
        namespaces = self._well.tenant_namespaces(tenant=self._tenant)
        return {
            self._user_of(each) for each in namespaces if each and each[: len(prefix)] == prefix
        }


def _item_fields(saved: SavedValue) -> dict[str, Any]:
    return saved.model_dump(exclude={"passages"})


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    if (spare := len(namespace) - len(condition.path)) < 0:
        return False
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"Unsupported match type: {condition.match_type}")
    labels = namespace[spare:] if condition.match_type == "suffix" else namespace
    return all(
        wanted in (_ANY, label) for wanted, label in zip(condition.path, labels, strict=False)
    )
