"""When a finding happens, began to hold or stops holding."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from lorewell.core.extraction.parsing.tokens import Phrase
from lorewell.core.extraction.rules.finding import Finding


class Timing(NamedTuple):
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    happens_on: date | None = None


def timing(finding: Finding, clause: Phrase, said_at: datetime) -> Timing:
    def start_of(day: date) -> datetime:
        return datetime.combine(day, time.min, said_at.tzinfo)

    found = Timing()
    today = said_at.date()
    for at, token in enumerate(clause):
        if not (period := token.date) or period.ends_the_calendar:
            continue
        link = clause[at - 1].word if at else ""
        is_to_come = period.last >= today and not finding.ended
        is_last = link in {"until", "through"} or (link == "for" and not finding.happens)
        if is_to_come and (is_last or finding.temporary):
            found = found._replace(valid_to=start_of(period.last + timedelta(days=1)))
        elif finding.happens and not found.happens_on:
            found = found._replace(happens_on=period.last)
        began = link == "since" or (finding.changes and not finding.ended and link != "until")
        # From the start of today, it would come before what was said earlier today.
        if began and period.last < today and finding.category != "plan":
            found = found._replace(valid_from=start_of(period.first))
    return found
