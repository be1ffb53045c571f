"""Writes a tenant's training examples as a data set, and removes a user's rows from it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import polars as pl

from lorewell.core.language.text import fold
from lorewell.infra.datasets.versions import Placed
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import Scope
from lorewell.schemas.reports import GateResult
from lorewell.schemas.training.datasets import Dataset, Split
from lorewell.schemas.training.examples import Example
from lorewell.tasks.flywheel.examples import masked
from lorewell.tasks.services import Services

_TEST_SHARE = 0.1


def write_datasets(services: Services, now: datetime) -> list[Dataset]:
    """A new version for each tenant whose rows are not those of its last one."""
    bases, files = services.store.feedback_queries.example_bases(), services.datasets
    latest = {each.tenant: each for each in files.all()}
    written = (
        _write(services, tenant, bases.get(tenant, "none"), now)
        for tenant in sorted({*bases, *latest})
        if tenant not in latest or latest[tenant].basis != bases.get(tenant, "none")
    )
    return list(filter(None, written))


def withdraw(services: Services, scope: Scope) -> int:
    """Removes from every version the user's rows that the store no longer has. Counts them."""
    store, key = services.store, scope.key
    with services.datasets.lock:
        current = {each.id for each in store.user(scope).examples()} if store.holds(scope) else ()
        return services.datasets.remove(
            scope.tenant, lambda user, row: user == key and row not in current
        )


def _write(services: Services, tenant: str, basis: str, now: datetime) -> Dataset | None:
    files = services.datasets
    # Held from the read to the write, so that an erasure in between waits, and then sees the files.
    with files.lock:
        stored = list(services.store.feedback_queries.examples(tenant))
        if services.retention:
            current = {(user, example.id) for user, example in stored}
            files.remove(tenant, lambda user, row: (user, row) not in current)
        alike: defaultdict[str, list[tuple[str, Example]]] = defaultdict(list)
        for user, example in stored:
            alike[example.id].append((user, example))
        gates, failed = _gated(services, [own[0][1] for own in alike.values()])
        passed = [own for name, own in alike.items() if name not in failed]
        splits = _splits({own[0][0] for own in passed})
        rows = [Placed(splits[own[0][0]], *own[0], [user for user, _ in own[1:]]) for own in passed]
        if files.holds_just(tenant, rows, basis):
            return None
        return files.add(
            tenant,
            rows,
            now,
            basis=basis,
            gates=gates,
            withheld=len(failed),
            duplicates=len(stored) - len(alike),
        )


def _splits(users: set[str]) -> dict[str, Split]:
    """Splits users by a hash, which is stable. Some may move so that neither split is empty."""
    draws = {user: int(digest("split", user), 16) / 16**16 for user in users}
    ranked = sorted(users, key=draws.__getitem__)
    tested = sum(draw < _TEST_SHARE for draw in draws.values())
    tested = min(max(tested, 1), len(users) // 2)
    return {user: "test" if at < tested else "train" for at, user in enumerate(ranked)}


def _gated(services: Services, rows: Sequence[Example]) -> tuple[tuple[GateResult, ...], set[str]]:
    """Each check's result, and the ids of the rows that failed any."""
    if not rows:
        return (), set()
    from lorewell.infra.gates import Gates

    table = [
        {
            "example": example.id,
            "shortest": min(len(text.strip()) for text in example.texts),
            "length": sum(map(len, example.texts)),
            "masked": all(masked(text) == text for text in example.texts),
            "chosen": digest(fold(example.chosen).split()),
            "rejected": digest(fold(example.rejected or "").split()),
            "last_role": example.prompt[-1].role,
        }
        for example in rows
    ]
    results = Gates(services.data_docs).validate("examples", pl.DataFrame(table), key="example")
    return tuple(result for result, _ in results), set[str]().union(*(ids for _, ids in results))
