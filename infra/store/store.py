"""`Store`: opens the folder, finds each user's shard, and runs the queries that span users."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import datetime
from pathlib import Path

from lorewell.infra.store import backups, rewriting, tombstone_table
from lorewell.infra.store.control.api_keys import ApiKeyStore
from lorewell.infra.store.control.counters import Counters
from lorewell.infra.store.control.offsets import Offsets
from lorewell.infra.store.control.readings import Readings
from lorewell.infra.store.control.runs import Runs
from lorewell.infra.store.control.schemas import Schemas
from lorewell.infra.store.control.tenants import Lineages, SharedProcedures
from lorewell.infra.store.database import Database, migrations
from lorewell.infra.store.feed import Feed
from lorewell.infra.store.feedback_queries import FeedbackQueries
from lorewell.infra.store.folder import CONTROL, RECOVERY, lock_folder, require_control
from lorewell.infra.store.shards import Shards
from lorewell.infra.store.spellings import Spellings
from lorewell.infra.store.tables import DEAD_LETTERS, ID_IN
from lorewell.infra.store.user import UserStore
from lorewell.infra.store.user_locks import UserLocks
from lorewell.schemas.api.sharding import ClusterMetadata, Placement
from lorewell.schemas.errors import LorewellError, NewerFormatError, TransientError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import Backup, PurgeReport, Tombstone
from lorewell.schemas.memory.storage import NO_SCOPE, DeadLetter, UserState
from lorewell.schemas.reports import StoreStatus
from lorewell.schemas.training.datasets import TrainedModel

_DUE = "changed OR due_at <= ?"
_RESTORED = "restored"


class Store:
    def __init__(self, home: Path, shards: int, memory_mb: int = 0) -> None:
        """`shards` applies only to a new store. After that the stored map decides."""
        self._user_locks = UserLocks()
        with ExitStack() as opened:
            opened.callback(lock_folder(home).release)
            self._control = _open_control(home)
            opened.callback(self._control.close)
            self.shards = Shards(home, self._control, shards, memory_mb)
            opened.callback(self.shards.close)
            self.api_keys = ApiKeyStore(self._control)
            self.spellings = Spellings(self._control, self.shards, self.api_keys)
            self.runs = Runs(self._control)
            self.lineages = Lineages(self._control)
            self.shared_procedures = SharedProcedures(self._control)
            self.schemas = Schemas(self._control)
            self.counters = Counters(self._control)
            self.offsets = Offsets(self._control)
            self.readings = Readings(self._control)
            self.feedback_queries = FeedbackQueries(self.shards)
            self.close = opened.pop_all().close

    def user(self, scope: Scope) -> UserStore:
        return UserStore(self.shards.of(scope.key), scope)

    def user_lock(self, scope: Scope) -> AbstractContextManager[None]:
        """Held from a step's read to its write, so that writers queue instead of colliding."""
        return self._user_locks.holding(scope.key)

    def is_busy(self, scope: Scope) -> bool:
        """Whether a write to this user would now have to wait for another."""
        return self._user_locks.is_taken(scope.key)

    def holds(self, scope: Scope) -> bool:
        return self.holds_key(scope.key)

    def has_users(self) -> bool:
        return self._count("accounts") > 0

    def user_states(self) -> list[UserState]:
        return self._states_where("true")

    def states_due(self, now: datetime, shard: int | None = None) -> list[UserState]:
        return self._states_where(_DUE, now.timestamp(), shard=shard)

    def spaces_with(self, id_prefix: str) -> list[Scope]:
        """The spaces that have an event whose id starts with the prefix."""
        spaces = "SELECT scope FROM accounts WHERE body->>'$.scope.is_space' = 'true'"
        if not self.shards.everywhere(f"{spaces} LIMIT 1"):
            return []
        found = " UNION ".join(
            f"SELECT scope FROM {log} WHERE scope IN ({spaces}) AND starts_with(id, $1)"
            for log in ("events", "stubs")
        )
        return [
            user_state.scope for user_state in self._states_where(f"scope IN ({found})", id_prefix)
        ]

    def scopes_starting(self, key_prefix: str) -> list[Scope]:
        return [each.scope for each in self._states_where("starts_with(scope, ?)", key_prefix)]

    def events_with(
        self,
        tenant: str,
        *,
        user: Scope | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        id_prefix: str = "",
    ) -> dict[Scope, list[str]]:
        """The ids of such events, by user. It scans the tenant's whole log, unless given `user`."""
        # Only its claims still know the agent of an event that has expired.
        log = (
            "SELECT scope, id, body FROM events UNION ALL SELECT scope, id, body FROM stubs "
            "UNION ALL SELECT scope, event_id, body FROM claims"
        )
        users = (
            "SELECT scope, body->'$.scope' AS named FROM accounts "
            "WHERE (named->>'tenant') = $1 AND (named->>'is_space') IS NULL"
        )
        rows = self.shards.everywhere(
            f"SELECT named, list(DISTINCT id) FROM ({log}) JOIN ({users}) USING (scope) "
            "WHERE scope = coalesce($2, scope) AND starts_with(id, $3) "
            "AND ($4 IS NULL OR (body->>'agent_id') = $4) "
            "AND ($5 IS NULL OR (body->>'session_id') = $5) GROUP BY named ORDER BY named",
            *(tenant, user and user.key, id_prefix, agent_id, session_id),
        )
        return {Scope.model_validate_json(named): ids for named, ids in rows}

    def states_with_jobs(self) -> list[UserState]:
        return self._states_where("scope IN (SELECT scope FROM jobs)")

    def states_between(self, since: datetime | None, until: datetime | None) -> list[UserState]:
        """The users with an event from `since` up to but not including `until`."""
        return self._states_where(
            "scope IN (SELECT scope FROM events WHERE occurred_at >= ? AND occurred_at < ?)",
            since.timestamp() if since else -math.inf,
            until.timestamp() if until else math.inf,
        )

    def states_off_encoder(self, identity: str, width: int) -> list[UserState]:
        return self._states_where(
            "(body->>'$.encoder.identity') != ? OR (body->>'$.encoder.width')::INT != ?",
            identity,
            width,
        )

    def namespaces(self, tenant: str) -> list[tuple[str, ...]]:
        """Those of the saved values of all the tenant's users."""
        users = "SELECT scope FROM accounts WHERE (body->>'$.scope.tenant') = ?"
        query = f"SELECT DISTINCT namespace FROM saved_values WHERE scope IN ({users})"
        return sorted({tuple(labels) for (labels,) in self.shards.everywhere(query, tenant)})

    def put_dead_letters(self, dead_letters: Sequence[DeadLetter]) -> None:
        """A history's row that is rejected once more keeps the time at which it first arrived."""
        by_scope: defaultdict[Scope | None, dict[str, DeadLetter]] = defaultdict(dict)
        for letter in dead_letters:
            by_scope[letter.scope][letter.id] = letter
        for scope, own in by_scope.items():
            key, ids = (
                scope.key if scope else NO_SCOPE,
                [it.id for it in own.values() if it.position],
            )
            with self._database_of(scope).transaction() as session:
                for first in DEAD_LETTERS.select(session, f"scope = ? AND {ID_IN}", key, ids):
                    own[first.id] = own[first.id].model_copy(update={"at": first.at})
                DEAD_LETTERS.write(session, key, [*own.values()])

    def drop_dead_letter(self, letter: DeadLetter) -> None:
        with self._database_of(letter.scope).transaction() as session:
            DEAD_LETTERS.delete(
                session, letter.scope.key if letter.scope else NO_SCOPE, [letter.id]
            )

    def dead_letters(self) -> list[DeadLetter]:
        found = (each for db in self.databases() for each in DEAD_LETTERS.select(db, "true"))
        return sorted(found, key=lambda letter: letter.at)

    def unattributed_letters(self) -> list[DeadLetter]:
        return DEAD_LETTERS.select(self._control, "true")

    def tombstones(self, scope: Scope | None, ids: Collection[str]) -> list[Tombstone]:
        """Read from the user's shard if it is here, or else from the control database's copy."""
        if scope and self.holds(scope):
            return self.user(scope).tombstones(ids)
        scope_key = scope.key if scope else NO_SCOPE
        return tombstone_table.read(self._control, f"scope = ? AND {ID_IN}", scope_key, list(ids))

    def tombstones_after(self, count: int) -> list[Tombstone]:
        """Of every user, in the order in which they were written, less the first `count`."""
        return tombstone_table.read(self._control, "true OFFSET ?", count)

    def record_erasure(self, tombstones: Sequence[Tombstone], letter_ids: Collection[str]) -> None:
        """Applies an erasure to the control database: adds tombstones, deletes dead letters."""
        with self._control.transaction() as session:
            tombstone_table.write(session, tombstones)
            DEAD_LETTERS.delete(session, NO_SCOPE, letter_ids)
            # Even with none to delete: a dead letter discarded earlier may still be in the file.
            tombstone_table.ask_for_purge(session)
        self.shared_procedures.drop_erased()

    def adopt_tombstones(self, tombstones: Sequence[Tombstone]) -> set[str]:
        """Adds those that this store lacks. Returns the keys of the scopes that got any."""
        wanted: defaultdict[Database, set[Tombstone]] = defaultdict(set)
        for tombstone in tombstones:
            wanted[self._control].add(tombstone)
            if tombstone.owner != NO_SCOPE and self.holds_key(tombstone.owner):
                wanted[self.shards.of(tombstone.owner)].add(tombstone)
        scope_keys: set[str] = set()
        for database, own in wanted.items():
            with database.transaction() as session:
                if missing := own.difference(tombstone_table.read(session)):
                    tombstone_table.write(session, list(missing))
                    tombstone_table.ask_for_purge(session)
                    scope_keys.update(tombstone.owner for tombstone in missing)
        self.shared_procedures.drop_erased()
        return scope_keys

    def record_revocation(self, tombstone: Tombstone) -> None:
        """A shard gets a copy too, for a restore that has lost the control database."""
        self.adopt_tombstones([tombstone])
        for shard in self.shards.held()[:1]:
            with shard.transaction() as session:
                tombstone_table.write(session, [tombstone])

    def purge(self) -> PurgeReport:
        erasures = self.counters.unpurged()
        files = rewriting.purge(self.databases(), self.readings)
        if erasures:
            self.counters.count_purged(erasures)
        return PurgeReport(files=files, compacted=self.compact())

    def compact(self) -> tuple[str, ...]:
        return rewriting.compact(self.databases(), self.readings)

    def backup(self, folder: Path, models: Sequence[TrainedModel], now: datetime) -> Backup:
        # The control file is copied first, so its offsets are never ahead of the shards' events.
        return backups.write(self.databases(), models, folder, now)

    def mark_restored(self) -> None:
        self.readings.put(_RESTORED, 1)
        for shard in self.shards.held():
            Feed(shard).note_restore()

    def was_restored(self) -> bool:
        return bool(self.readings.get(_RESTORED))

    def cluster_metadata(self) -> ClusterMetadata:
        tombstones = tombstone_table.read(self._control)
        return ClusterMetadata(
            deployment=self.shards.holdings.deployment,
            shard_map=self.shards.holdings.shard_map,
            keys=tuple(self.api_keys.keys()),
            grants=tuple(self.api_keys.grants()),
            rankers=self.lineages.all(),
            procedures=self.shared_procedures.all,
            tombstones=tuple(tombstones),
            schemas=self.schemas.all,
        )

    def take_cluster_metadata(self, cluster_metadata: ClusterMetadata) -> None:
        self.api_keys.replace(cluster_metadata.keys, cluster_metadata.grants)
        self.lineages.replace(cluster_metadata.rankers)
        self.shared_procedures.replace(cluster_metadata.procedures)
        self.schemas.adopt(cluster_metadata.schemas)
        self.offsets.clear()  # Consumers pass over a server that has no shards.

    def join(self, cluster_metadata: ClusterMetadata, other: str) -> None:
        """Joins the deployment of the server at `other`, with no shards yet."""
        self.take_cluster_metadata(cluster_metadata)
        placements = dict.fromkeys(cluster_metadata.shard_map.shards, Placement(owner=other))
        self.shards.start_over(
            cluster_metadata.deployment, cluster_metadata.shard_map.updated(placements)
        )

    def failures(self) -> list[str]:
        return [database.failure for database in self.databases() if database.failure]

    def status(self, now: datetime) -> StoreStatus:
        memories: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for kind, status, count in self.shards.everywhere(
            "SELECT kind, status, count(*) FROM memories GROUP BY ALL ORDER BY ALL"
        ):
            memories[kind][status] += count
        encoders: Counter[str] = Counter()
        for name, count in self.shards.everywhere(
            "SELECT body->>'$.encoder.name' AS name, count(*) FROM accounts "
            "WHERE name IS NOT NULL GROUP BY ALL"
        ):
            encoders[name] += count
        [(unattributed,)] = self._control.run("SELECT count(*) FROM dead_letters")
        return StoreStatus(
            format_version=len(migrations("shard")),
            shards=len(self.shards.holdings.held),
            users=self._count("accounts"),
            users_due=self._count(f"accounts WHERE {_DUE}", now.timestamp()),
            events=self._count("events"),
            memories={kind: dict(counts) for kind, counts in sorted(memories.items())},
            llm_queue=self._count("jobs"),
            dead_letters=self._count("dead_letters") + unattributed,
            encoders=dict(encoders),
        )

    def databases(self) -> list[Database]:
        return [self._control, *self.shards.held()]

    def _database_of(self, scope: Scope | None) -> Database:
        return self.shards.of(scope.key) if scope else self._control

    def holds_key(self, key: str) -> bool:
        return self.shards.number_of(key) in self.shards.holdings.held

    def _states_where(
        self, where: str, *parameters: object, shard: int | None = None
    ) -> list[UserState]:
        query = f"SELECT scope, body FROM accounts WHERE {where}"
        rows = self.shards.everywhere(query, *parameters, shard=shard)
        return [UserState.model_validate_json(body) for _, body in sorted(rows)]

    def _count(self, rows: str, *parameters: object) -> int:
        return sum(
            n for (n,) in self.shards.everywhere(f"SELECT count(*) FROM {rows}", *parameters)
        )


def _open_control(home: Path) -> Database:
    require_control(home)
    try:
        return Database(home / CONTROL, migrations("control"))
    except (NewerFormatError, TransientError):
        raise
    except LorewellError as error:
        raise LorewellError(f"{error}\nIs the file damaged? {RECOVERY}") from None
