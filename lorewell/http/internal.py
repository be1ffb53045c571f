"""What Lorewell's own processes ask of a server, beyond the client's methods."""

from datetime import UTC, datetime

from lorewell.infra.llm.meter import Meter
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.api.sharding import ClusterMetadata, Placement, ShardFile
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import DeadLetter, Records
from lorewell.schemas.reports import NightlyReport
from lorewell.schemas.training.datasets import TrainedModel
from lorewell.tasks.flywheel.run import FlywheelNode
from lorewell.tasks.ingest import rejections
from lorewell.tasks.ingest.withhold import storable_letters
from lorewell.tasks.lifecycle import transfer
from lorewell.tasks.nightly import run as nightly
from lorewell.tasks.nightly.user_run import Budget

CHUNK_BYTES = 8 * 2**20


class InternalService(FlywheelNode):
    """A method here has a route only if `PEER_OPERATIONS` names it."""

    # A nightly run on workers

    def begin_night(self, now: datetime, token_cap: int | None) -> NightlyReport:
        caps = (cap for cap in (token_cap, self._services.llm_token_cap) if cap is not None)
        return nightly.prepare(self._services, now, Budget(Meter(min(caps, default=None))))

    def due(self, shard: int, now: datetime) -> list[Scope]:
        return [user_state.scope for user_state in self._store.states_due(now, shard)]

    def catch_up(self, keys: list[str], now: datetime, force: bool) -> NightlyReport:
        return nightly.work_undisturbed(self._services, set(keys), now, force)

    def record_run(self, run: RunRecord) -> None:
        self._store.runs.record(run)

    # Imports

    def import_user(self, scope: Scope, records: Records) -> bool:
        return transfer.import_user(self._services, scope, records, datetime.now(UTC))

    def park(self, letters: list[DeadLetter]) -> None:
        rejections.park(self._store, storable_letters(self._services, letters))

    # Moving a shard

    def cluster_metadata(self) -> ClusterMetadata:
        return self._store.cluster_metadata()

    def release(self, shard: int, here: str, to: str) -> ShardFile:
        self._services.recaller.save_usage()
        scopes = [user_state.scope for user_state in self._store.user_states()]
        released = self._store.shards.release(shard, here, to)
        for scope in scopes:
            if not self._store.holds(scope):
                self._services.recaller.forget(scope)
        return released

    def read_shard(self, shard: int, offset: int) -> bytes:
        return self._store.shards.read(shard, offset, CHUNK_BYTES)

    def write_shard(self, shard: int, offset: int, chunk: bytes) -> None:
        self._store.shards.write(shard, offset, chunk)

    def adopt(self, shard: int, sent: ShardFile, cluster_metadata: ClusterMetadata) -> None:
        holdings = self._store.shards.holdings
        if cluster_metadata.deployment != holdings.deployment:
            raise InvalidInputError("That shard belongs to another deployment.")
        # Calls to all servers skip one that holds no shard, so it has to catch up.
        if not holdings.held:
            self._store.take_cluster_metadata(cluster_metadata)
        self._store.shards.adopt(shard, sent, cluster_metadata.shard_map)
        # The control database keeps a second copy, for restores and for spaces.
        self._store.adopt_tombstones(cluster_metadata.tombstones)

    def trained_models(self) -> list[TrainedModel]:
        return self._services.datasets.models()

    def adopt_models(self, models: list[TrainedModel]) -> None:
        self._services.datasets.adopt_models(models)

    def learn(self, placements: dict[int, Placement]) -> None:
        self._store.shards.learn(placements)

    def drop(self, shard: int) -> None:
        # A server with no shards receives no erasures, so it keeps nothing of the moved users.
        files = self._services.datasets
        for tenant in {each.tenant for each in files.all()}:
            files.remove(tenant, lambda user, _: not self._store.holds_key(user))
        if not self._store.shards.holdings.held:
            self._store.shared_procedures.replace({})
            self._store.purge()
        self._store.shards.drop(shard)

    def unattributed_letters(self) -> list[DeadLetter]:
        return self._store.unattributed_letters()

    def forget_letters(self, ids: list[str]) -> None:
        self._store.record_erasure((), ids)
        self._store.purge()
