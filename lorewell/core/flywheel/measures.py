"""The flywheel's report: what is counted, and the measures that follow from the counts."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from lorewell.core.ingest.secrets import MASK
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.reports import (
    AgentMeasures,
    Counts,
    Measures,
    SystemMeasures,
    ToolMeasures,
)
from lorewell.schemas.memory.memories import Memory

_MICRO = 1_000_000
_BINS_PER_DOUBLING = 4
_LEAST = 1e-3


def of_write(events: Sequence[LoggedEvent], seconds: float, now: datetime) -> Counter[str]:
    counts = Counter(_bin("lag", (now - event.occurred_at).total_seconds()) for event in events)
    masked = sum(event.content.count(MASK) for event in events)
    counts.update({"events": len(events), "write µs": round(seconds * _MICRO), "masked": masked})
    return counts


def of_recall(recall: LoggedRecall, memories: Sequence[Memory]) -> Counter[str]:
    counts = Counter(["recalls", _bin("read", recall.seconds * 1000)])
    seen: set[str] = set()
    for item, memory in zip(recall.items, memories, strict=True):
        words = set(memory.text.lower().split())
        age = (recall.at - memory.last_confirmed).total_seconds() / 86_400
        counts.update(["items", f"items {item.status}", _bin("age", age)])
        counts.update({"weak": item.weak, "words": len(words), "new words": len(words - seen)})
        seen |= words
    return counts


def of_judged(recall: LoggedRecall) -> Counter[str]:
    approved = sum(item.approval > 0 for item in recall.items)
    refused = sum(item.approval < 0 for item in recall.items)
    return Counter(
        {"judged recalls": 1, "helpful": min(approved, 1), "approved": approved, "refused": refused}
    )


def of_reply(reply: LoggedEvent, recall: LoggedRecall | None) -> Counter[str]:
    counts = Counter(["replies", _replies(bool(reply.recall_id))])
    if recall:
        counts.update({"timed replies": 1, "added µs": round(recall.seconds * _MICRO)})
    return counts


def of_reception(reply: LoggedEvent, weight: float) -> Counter[str]:
    return Counter([f"{_replies(bool(reply.recall_id))} {'good' if weight > 0 else 'bad'}"])


def measures(day: date, counts: Counts) -> Measures:
    count = Counter(counts)

    def ratio(part: str, *whole: str, scale: float = 1) -> float | None:
        total = sum(count[name] for name in whole)
        return round(scale * count[part] / total, 3) if total else None

    def approval(with_memory: bool) -> float | None:
        good, bad = (f"{_replies(with_memory)} {how}" for how in ("good", "bad"))
        return ratio(good, good, bad)

    return Measures(
        day=day,
        tools=ToolMeasures(
            events=count["events"],
            write_ms=ratio("write µs", "events", scale=0.001),
            recalls=count["recalls"],
            read_ms_p50=_quantile(counts, "read", 0.5),
            read_ms_p95=_quantile(counts, "read", 0.95),
            precision=ratio("approved", "approved", "refused"),
            recall=ratio("helpful", "judged recalls"),
            diversity=ratio("new words", "words"),
            noise=ratio("weak", "items"),
        ),
        agent=AgentMeasures(
            replies=count["replies"],
            memory_rate=ratio(_replies(True), "replies"),
            added_ms=ratio("added µs", "timed replies", scale=0.001),
            approval_with_memory=approval(True),
            approval_without_memory=approval(False),
        ),
        system=SystemMeasures(
            lag_seconds_p50=_quantile(counts, "lag", 0.5),
            age_days_p50=_quantile(counts, "age", 0.5),
            stale_served=count["items superseded"] + count["items archived"],
            contradictory_served=count["items disputed"],
            secrets_masked=count["masked"],
            erasures=count["erasures"],
            erasures_completed=count["erasures completed"],
        ),
    )


def trend(parts: Iterable[Mapping[date, Counts]], days: int) -> list[Measures]:
    """The measures of the last days that have counts, oldest first, summed over all servers."""
    if days < 1:
        raise InvalidInputError("days must be 1 or more.")
    totals: dict[date, Counter[str]] = {}
    for part in parts:
        for day, counts in part.items():
            totals.setdefault(day, Counter()).update(counts)
    return [measures(day, totals[day]) for day in sorted(totals)[-days:]]


def _replies(with_memory: bool) -> str:
    return f"replies {'with' if with_memory else 'without'} memory"


def _bin(name: str, value: float) -> str:
    """The name of a value's histogram bin, whose middle is within 9% of the value.

    Histograms can be added over batches and servers, and quantiles cannot.
    """
    return f"{name} bin {round(_BINS_PER_DOUBLING * math.log2(max(value, _LEAST)))}"


def _quantile(counts: Counts, name: str, share: float) -> float | None:
    prefix = f"{name} bin "
    bins = sorted(
        (int(k.removeprefix(prefix)), n) for k, n in counts.items() if k.startswith(prefix)
    )
    left = share * sum(n for _, n in bins)
    for number, n in bins:
        if (left := left - n) <= 0:
            return float(f"{2 ** (number / _BINS_PER_DOUBLING):.2g}")
    return None
