"""What reading a file brings to light, besides its rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from lorewell.infra.importers.records import Caveat, Deleted, Skipped


@dataclass
class Remarks:
    skipped: Counter[str] = field(default_factory=Counter)
    """What an export holds besides people's turns, by the reason for leaving it out."""
    warnings: tuple[str, ...] = ()
    """These may name a group's members."""
    deleted: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By user, the ids under which an earlier import stored what the product has since deleted."""

    def note(self, remark: Skipped | Caveat | Deleted) -> None:
        match remark:
            case Skipped(reason, times):
                self.skipped[reason.value] += times
            case Caveat(text) if text not in self.warnings:
                self.warnings += (text,)
            case Deleted(user_id, event_id):
                self.deleted[user_id].add(event_id)
