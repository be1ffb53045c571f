"""What the flywheel reports. A figure is None where nothing happened that it could measure."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from lorewell.schemas.base import Frozen
from lorewell.schemas.ranker import Trial
from lorewell.schemas.reports import HeldUser
from lorewell.schemas.training.datasets import Dataset

Counts = dict[str, int]
"""Counts by name. They add up over batches, days and servers; measures are computed from them."""


class ToolMeasures(Frozen):
    events: int
    write_ms: float | None
    """The mean time to write an event, until it can be recalled."""
    recalls: int
    read_ms_p50: float | None
    read_ms_p95: float | None
    precision: float | None
    """Of the recalled items that feedback judged, the share that it approved."""
    recall: float | None
    """Of the recalls that feedback judged, the share that held something which helped."""
    diversity: float | None
    """The share of an item's words that no earlier item of its recall had."""
    noise: float | None
    """The share of recalled items that were weak."""


class AgentMeasures(Frozen):
    replies: int
    memory_rate: float | None
    """The share of replies with a recall behind them."""
    added_ms: float | None
    """What such a recall took, on average."""
    approval_with_memory: float | None
    approval_without_memory: float | None
    """Of the judged replies, the share with positive feedback."""


class SystemMeasures(Frozen):
    lag_seconds_p50: float | None
    """From an event's time until it could be recalled."""
    age_days_p50: float | None
    """The median time since a recalled item was last said."""
    stale_served: int
    contradictory_served: int
    secrets_masked: int
    erasures: int
    erasures_completed: int
    """Erasures whose data has been purged from the disk."""


class Measures(Frozen):
    """One day's measures: from the last run of an earlier day to the last run of this one."""

    day: date
    tools: ToolMeasures
    agent: AgentMeasures
    system: SystemMeasures


class FeedbackReport(Frozen):
    """What a flywheel run learnt from the feedback of the users who had changed."""

    users: int = 0
    signals: int = 0
    waiting: int = 0
    """Feedback whose target has not arrived. It is joined when it does."""
    strengthened: int = 0
    weakened: int = 0
    corrections: int = 0
    """Corrections that changed a fact."""
    procedures: int = 0
    """New procedures, and new versions of existing ones."""
    examples: int = 0
    tenants: tuple[str, ...] = ()
    """The tenants whose ranker has new evidence."""
    held: tuple[HeldUser, ...] = ()


class FlywheelReport(Frozen):
    feedback: FeedbackReport
    trials: tuple[Trial, ...] = ()
    datasets: tuple[Dataset, ...] = ()
    """The versions that this run wrote."""
    measures: tuple[Measures, ...] = ()
    """For the most recent days, oldest first."""


def trends(days: Sequence[Measures]) -> dict[str, list[float | None]]:
    """Each measure's value on each of those days."""
    found: defaultdict[str, list[float | None]] = defaultdict(list)
    for measures in days:
        for level in ("tools", "agent", "system"):
            for name, value in getattr(measures, level):
                found[f"{level}: {name}"].append(value)
    return dict(found)


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.10g}"
