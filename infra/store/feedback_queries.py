"""The recall log's writes and the flywheel's queries, across all shards on this server."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain

from lorewell.infra.store import tombstone_table
from lorewell.infra.store.database import Database
from lorewell.infra.store.shards import Shards
from lorewell.infra.store.tables import EXAMPLES, PROCEDURES, RECALLS, SCOPE_IN
from lorewell.schemas.base import digest
from lorewell.schemas.errors import WrongOwnerError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.storage import UserState
from lorewell.schemas.training.examples import Example

_QUIET_AFTER_ERASURE = timedelta(days=1)
_TENANT = "(body->>'$.scope.tenant')"
_OF_TENANT = f"scope IN (SELECT scope FROM accounts WHERE {_TENANT} = ?)"


class FeedbackQueries:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def log(self, recalls: Mapping[Scope, Sequence[LoggedRecall]]) -> None:
        """Logs recalls, in one transaction per shard. Those of unknown users are dropped."""
        by_shard: defaultdict[Database, dict[str, Sequence[LoggedRecall]]] = defaultdict(dict)
        for scope, own in recalls.items():
            with suppress(WrongOwnerError):
                by_shard[self._shards.of(scope.key)][scope.key] = own
        for shard, by_key in by_shard.items():
            with shard.transaction() as session:
                query = f"SELECT scope FROM accounts WHERE {SCOPE_IN}"
                known = [key for (key,) in session.run(query, list(by_key))]
                tombstones = tombstone_table.read(session, SCOPE_IN, known)
                rows = (RECALLS.rows(key, _unquoted(by_key[key], key, tombstones)) for key in known)
                session.insert("recalls", list(chain(*rows)))

    def expire_recalls(self, before: datetime, judged_before: datetime) -> None:
        expired = "recalls WHERE made_at < CASE WHEN judged THEN ? ELSE ? END"
        times = judged_before.timestamp(), before.timestamp()
        for shard in self._shards.held():
            with shard.transaction() as session:
                session.run(f"DELETE FROM {expired}", *times)

    def unread(self) -> list[Scope]:
        """The users who have changed since their flywheel checkpoint."""
        rows = self._shards.everywhere(
            "SELECT scope, accounts.body FROM accounts LEFT JOIN bookmarks USING (scope) "
            "WHERE bookmarks.version IS DISTINCT FROM (accounts.body->>'$.version')::BIGINT"
        )
        scopes = (UserState.model_validate_json(body).scope for _, body in sorted(rows))
        return [scope for scope in scopes if not scope.is_space]

    def approved_recalls(
        self, tenant: str, each_user: int, in_all: int
    ) -> list[tuple[str, LoggedRecall]]:
        """The latest recalls with an approved item, each with its user's key."""
        rows = self._shards.everywhere(
            f"SELECT made_at, scope, body FROM recalls WHERE approved AND {_OF_TENANT} "
            "QUALIFY row_number() OVER (PARTITION BY scope ORDER BY made_at DESC) <= ? "
            "ORDER BY made_at DESC LIMIT ?",
            tenant,
            each_user,
            in_all,
        )
        return [(key, RECALLS.model.validate_json(body)) for _, key, body in sorted(rows)[-in_all:]]

    def proposals(self, tenant: str) -> list[tuple[str, Procedure]]:
        query = f"SELECT scope, body FROM procedures WHERE proposed AND {_OF_TENANT}"
        rows = self._shards.everywhere(query, tenant)
        return [(key, PROCEDURES.model.validate_json(body)) for key, body in rows]

    def example_bases(self) -> dict[str, str]:
        """For each tenant that has examples, a hash that changes when they do."""
        parts: defaultdict[str, int] = defaultdict(int)
        for tenant, part in self._shards.everywhere(
            "SELECT tenant, bit_xor(md5_number(scope || id)) FROM examples JOIN "
            f"(SELECT scope, {_TENANT} AS tenant FROM accounts) USING (scope) GROUP BY tenant"
        ):
            parts[tenant] ^= part
        return {tenant: digest(part) for tenant, part in parts.items()}

    def examples(self, tenant: str) -> Iterator[tuple[str, Example]]:
        query = f"SELECT scope, id, body FROM examples WHERE {_OF_TENANT}"
        for key, _, body in sorted(self._shards.everywhere(query, tenant)):
            yield key, EXAMPLES.model.validate_json(body)

    def tombstones(self, keys: Collection[str]) -> list[Tombstone]:
        """The tombstones of the users with these keys."""
        held = self._shards.held()
        return [
            each for shard in held for each in tombstone_table.read(shard, SCOPE_IN, list(keys))
        ]


def _unquoted(
    recalls: Sequence[LoggedRecall], key: str, tombstones: Sequence[Tombstone]
) -> list[LoggedRecall]:
    """Blanks the queries made within a day of an erasure.

    People check an erasure by asking for what was erased, and that must not store it again.
    """
    erasures = {each.cut_off for each in tombstones if each.owner == key and each.opts_out is None}
    return [
        recall.model_copy(update={"query": ""})
        if any(abs(recall.at - cut_off) < _QUIET_AFTER_ERASURE for cut_off in erasures)
        else recall
        for recall in recalls
    ]
