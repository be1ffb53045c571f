"""Reviewing learnt procedures: list the proposals, approve one for sharing, or roll one back."""

from collections.abc import Callable, Sequence

from lorewell.core.flywheel.lessons import rated
from lorewell.core.ingest.scrub import scrub_text
from lorewell.core.lifecycle.tombstones import marks, opted_out
from lorewell.infra.store.control.counters import EVER
from lorewell.schemas.base import digest
from lorewell.schemas.errors import InvalidInputError, NotFoundError, checked
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.procedures import Procedure, Wording
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.storage import ChangeSet, Records
from lorewell.tasks.flywheel.examples import masked
from lorewell.tasks.services import Services

_MAX_SHARED = 200


def proposals(services: Services, tenant: str) -> list[Procedure]:
    found = services.store.feedback_queries.proposals(tenant)
    unwilling = opted_out(services.store.feedback_queries.tombstones({user for user, _ in found}))
    offered = [procedure for user, procedure in found if user not in unwilling]
    return sorted(offered, key=lambda each: (each.versions[-1].learnt_at, each.id), reverse=True)


def shared(services: Services, tenant: str) -> list[Procedure]:
    outcomes = services.store.counters.of(EVER)
    return [rated(each, outcomes) for each in services.store.shared_procedures.of(tenant)]


def approve(
    services: Services, tenant: str, proposal: Procedure, text: str | None, replaces: str | None
) -> str:
    """Shares a proposal. Every server runs this, so it takes the wording from the proposal."""
    own = proposal.current
    if own is None or proposal.user_id is None:
        raise InvalidInputError("Approve one of `proposals()`.")
    scope = checked(Scope, tenant=tenant, user_id=proposal.user_id)
    tombstone_ids = {mark for name in own.evidence for mark in marks(scope, None, name).values()}
    tombstone_ids |= {marks(scope, name, None)["session"] for name in own.session_ids}
    tombstone_ids |= {scope.key} if own.quotes_query else set()
    if opted_out(services.store.tombstones(scope, Tombstone.consent_ids(scope.key))):
        raise InvalidInputError("This user has opted out.")
    wording = checked(
        Wording,
        text=masked(own.text if text is None else scrub_text(text).strip()),
        task=masked(own.task),
        evidence=own.evidence,
        learnt_at=own.learnt_at,
        tombstone_ids=sorted(tombstone_ids),
    )
    name = replaces or digest("shared", proposal.id)

    def with_it(known: Sequence[Procedure]) -> list[Procedure]:
        old = _find(known, name) if replaces else next((p for p in known if p.id == name), None)
        if old is None and len(known) >= _MAX_SHARED:
            raise InvalidInputError(
                f"A tenant shares at most {_MAX_SHARED} procedures. Replace one."
            )
        if old is None:
            update = {
                "id": name,
                "user_id": None,
                "versions": (wording,),
                "version": 1,
                "reviewed": 0,
            }
            return [*known, proposal.model_copy(update=update)]
        is_repeated = old.current and (old.current.text, old.current.tombstone_ids) == (
            wording.text,
            wording.tombstone_ids,
        )
        return [p.revised(wording) if p is old and not is_repeated else p for p in known]

    is_here = services.store.holds(scope)
    with services.store.user_lock(scope):
        if is_here:
            _find(services.store.user(scope).procedures(), proposal.id)
        services.store.shared_procedures.change(tenant, with_it)
        if is_here:
            change(
                services,
                scope,
                proposal.id,
                lambda p: p.model_copy(update={"reviewed": own.number}),
            )
    return name


def change(
    services: Services, scope: Scope, procedure_id: str, how: Callable[[Procedure], Procedure]
) -> Procedure:
    user = services.store.user(scope)
    with services.store.user_lock(scope):
        user_state, changed = user.user_state(), how(_find(user.procedures(), procedure_id))
        user_state = user_state.model_copy(update={"learnt_version": user_state.version + 1})
        services.commit(ChangeSet(user_state, Records(procedures=(changed,))))
    return changed


def roll_back_shared(services: Services, tenant: str, procedure_id: str, to: int | None) -> None:
    def rolled_back(known: Sequence[Procedure]) -> list[Procedure]:
        meant = _find(known, procedure_id)
        return [each.rolled_back(to) if each is meant else each for each in known]

    services.store.shared_procedures.change(tenant, rolled_back)


def _find(procedures: Sequence[Procedure], procedure_id: str) -> Procedure:
    for procedure in procedures:
        if procedure.id == procedure_id:
            return procedure
    raise NotFoundError("Procedure not found.")
