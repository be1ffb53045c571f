"""Ends the runs whose process has died. Prefect would show them as running for good.

Such a run holds its deployment's one slot, so that every later night would be cancelled.
"""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State, StateType, WorkerStatus
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.states import Cancelled, Crashed, Scheduled

AUTOMATION = "lorewell-silent-runs"
# A run sends a heartbeat every three minutes.
SILENCE = timedelta(minutes=10)
_UNDER_WAY = (StateType.PENDING, StateType.RUNNING, StateType.CANCELLING)


def end_abandoned(
    client: SyncPrefectClient, pool: str, deployments: Sequence[UUID], restarting: str | None
) -> None:
    """Acts only if the pool has no worker that could be running them, but for one that restarts."""
    workers = client.read_workers_for_work_pool(pool)
    if any(each.status == WorkerStatus.ONLINE and each.name != restarting for each in workers):
        return
    wanted = {"deployment_id": {"any_": deployments}, "state": {"type": {"any_": _UNDER_WAY}}}
    for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted)):
        client.set_flow_run_state(run.id, _next_state(run), force=True)


def _next_state(run: FlowRun) -> State[None]:
    message = "Its worker was stopped."
    if run.state_type == StateType.CANCELLING:
        return Cancelled(message=message)
    # One that a person started may have parameters, such as `force`, that were for that moment.
    return Scheduled(message=message) if run.auto_scheduled else Crashed(message=message)


def watch_for_silence(client: SyncPrefectClient) -> None:
    """Has Prefect itself mark a run as crashed once its heartbeats stop, wherever it ran."""
    trigger = {
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {"prefect.resource.role": "flow", "prefect.resource.name": "lorewell-*"},
        "after": {"prefect.flow-run.heartbeat"},
        "expect": {"prefect.flow-run.*"},
        "for_each": {"prefect.resource.id"},
        "posture": "Proactive",
        "threshold": 1,
        "within": SILENCE,
    }
    automation = AutomationCore(
        name=AUTOMATION,
        description="Frees the slot of a Lorewell run whose process has died.",
        trigger=EventTrigger.model_validate(trigger),
        actions=[ChangeFlowRunState(state=StateType.CRASHED, message="Its heartbeats stopped.")],
    )
    # One that exists stays as the operator has set it.
    if not client.read_automations_by_name(AUTOMATION):
        client.create_automation(automation)
