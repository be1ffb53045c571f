"""The flywheel, and what it has learnt."""

from datetime import datetime
from pathlib import Path

from lorewell.core.flywheel.measures import trend
from lorewell.infra.datasets.versions import note_model
from lorewell.schemas.errors import InvalidInputError, NotFoundError, check_encodable
from lorewell.schemas.events.event import DEFAULT_TENANT, MAX_NAME_CHARS
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.flywheel.reports import FlywheelReport, Measures
from lorewell.schemas.ranker import RankerHistory, Weights
from lorewell.schemas.training.datasets import Dataset
from lorewell.service.base import Base, aware, clock
from lorewell.tasks.flywheel import consent, procedures
from lorewell.tasks.flywheel.run import TREND_DAYS, FlywheelNode, flywheel
from lorewell.tasks.lifecycle.erasure_copies import try_copy_to_kafka


class Flywheel(Base):
    def flywheel(self, now: datetime | None = None) -> FlywheelReport:
        """Learns from feedback: memories, procedures, each tenant's ranker, and training data."""
        holdings = self._services.store.shards.holdings
        # One of several servers must not promote a ranker that the others have not heard of.
        is_alone = len(holdings.held) == len(holdings.shard_map.shards)
        moment = aware(now, "now") or clock()
        return flywheel([FlywheelNode(self._services)], moment, self._run, refit=is_alone)

    def measures(self, days: int = TREND_DAYS) -> list[Measures]:
        """The flywheel's reports of the last days on which it had any, oldest first."""
        return trend([self._services.store.counters.by_day()], days)

    # Rankers

    def set_ranker(self, weights: Weights | None, *, tenant: str = DEFAULT_TENANT) -> None:
        """Gives a tenant its own ranking weights, or with None the shipped ones again."""
        if weights is None:
            self.roll_back_ranker(0, tenant=tenant)
            return
        check_encodable(encoder=weights.encoder, signals="".join(weights.signals))
        self._services.store.lineages.change(
            self._tenant(tenant), lambda it: it.with_version(weights, clock())
        )

    def rankers(self, *, tenant: str = DEFAULT_TENANT) -> RankerHistory:
        """A tenant's versions, which one is in use, and how the last candidate scored."""
        return RankerHistory.model_validate(
            dict(self._services.store.lineages.of(self._tenant(tenant)))
        )

    def roll_back_ranker(self, to: int | None = None, *, tenant: str = DEFAULT_TENANT) -> None:
        """Switches to version `to`, or else to the previous one. 0 is the default ranker."""
        self._services.store.lineages.change(
            self._tenant(tenant), lambda lineage: lineage.switched(to)
        )

    # Procedures

    def procedures(self, *, user_id: str, tenant: str = DEFAULT_TENANT) -> list[Procedure]:
        """The instructions and lessons that were learnt from this user, for this user."""
        return self._services.store.user(self._user(user_id, tenant)).procedures()

    def roll_back_procedure(
        self,
        procedure_id: str,
        to: int | None = None,
        *,
        user_id: str,
        tenant: str = DEFAULT_TENANT,
    ) -> Procedure:
        """Switches to version `to`, or else to the previous one. 0 turns the procedure off."""
        scope = self._user(user_id, tenant)
        return procedures.change(self._services, scope, procedure_id, lambda it: it.rolled_back(to))

    def proposals(self, *, tenant: str = DEFAULT_TENANT) -> list[Procedure]:
        """Users' latest procedures that nobody has yet approved or declined for sharing."""
        return procedures.proposals(self._services, self._tenant(tenant))

    def approve_procedure(
        self,
        proposal: Procedure,
        *,
        text: str | None = None,
        replaces: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> str:
        """Shares a proposal with all users of its agent, in its own words or as `text`.

        Either way, contact details are masked. With `replaces`, it becomes the next version of
        that shared procedure. Returns the id.
        """
        return procedures.approve(self._services, self._tenant(tenant), proposal, text, replaces)

    def decline_procedure(
        self,
        procedure_id: str,
        *,
        user_id: str,
        declined: bool = True,
        tenant: str = DEFAULT_TENANT,
    ) -> Procedure:
        """Takes it off the proposals, or puts it back. It stays in force for its own user."""
        how = Procedure.declined if declined else Procedure.proposed_again
        return procedures.change(self._services, self._user(user_id, tenant), procedure_id, how)

    def shared_procedures(self, *, tenant: str = DEFAULT_TENANT) -> list[Procedure]:
        return procedures.shared(self._services, self._tenant(tenant))

    def roll_back_shared_procedure(
        self, procedure_id: str, to: int | None = None, *, tenant: str = DEFAULT_TENANT
    ) -> None:
        procedures.roll_back_shared(self._services, self._tenant(tenant), procedure_id, to)

    # Training data

    def datasets(self, *, tenant: str = DEFAULT_TENANT) -> list[Dataset]:
        """A tenant's versions, oldest first. Each is a folder on its server's machine."""
        return self._services.datasets.all(self._tenant(tenant))

    def note_model(self, name: str, *, folder: str, tenant: str = DEFAULT_TENANT) -> None:
        """Records a model that was trained on that data set, so that erasure receipts name it."""
        check_encodable(name=name)
        if not 0 < len(name) <= MAX_NAME_CHARS:
            raise InvalidInputError(f"A model's name has 1 to {MAX_NAME_CHARS} characters.")
        is_known = any(each.folder == folder for each in self.datasets(tenant=tenant))
        if not (is_known and note_model(Path(folder), name)):
            raise NotFoundError("Data set not found. `lorewell datasets` lists their folders.")

    def opt_out(
        self, *, user_id: str, opted_out: bool = True, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Keeps a user out of data sets, proposals and the ranker's fit, or lets them back in."""
        for scope in self._every_spelling(user_id, tenant):
            consent.opt_out(self._services, scope, clock(), opted_out=opted_out)
        try_copy_to_kafka(self._services)
