"""When a fact happens, began to hold or stops holding."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from lorewell.core.extraction.reading import Mention
from lorewell.core.language.dates import find_dates
from lorewell.core.language.text import words
from lorewell.schemas.memory.memories import Fact

_THIS_TASK = timedelta(hours=6)
_DAYS, _MONTHS = timedelta(days=21), timedelta(days=270)
_UNTIL = frozenset({"until", "till", "til", "through", "thru"})


class Timing(NamedTuple):
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    happens_on: date | None = None


def timing(mention: Mention, clause: str, said_at: datetime) -> Timing:
    def start_of(day: date) -> datetime:
        return datetime.combine(day, time.min, said_at.tzinfo)

    found, today = Timing(), said_at.date()
    happens, ended = mention.relation in ("plan", "did", "died"), "ended" in mention.flags
    is_passing = mention.relation == "staying_at" or ("brief" in mention.flags and not happens)
    for period in find_dates(clause, said_at):
        if period.ends_the_calendar:
            continue
        link = "".join(words(clause[: period.start])[-1:])
        if ended and not happens and period.last < today:
            found = found._replace(valid_to=start_of(period.first))
        elif period.last >= today and not ended and (link in _UNTIL or is_passing):
            found = found._replace(valid_to=start_of(period.last + timedelta(days=1)))
        elif happens and (link == "to" or not found.happens_on):
            found = found._replace(happens_on=period.last)
        began = link == "since" or ("new" in mention.flags and not ended and link not in _UNTIL)
        # From the start of today, it would come before what was said earlier today.
        if began and period.last < today and mention.relation != "plan":
            found = found._replace(valid_from=start_of(period.first))
    if ended or found.valid_to or found.happens_on or not (span := _usual_span(mention)):
        return found
    return found._replace(valid_to=said_at + span) if said_at.year < date.max.year else found


def has_assumed_end(fact: Fact) -> bool:
    """Whether it lapses only because such things usually do. Its words may then still hold."""
    lasts = fact.valid_to and fact.valid_to - fact.last_confirmed
    return fact.status != "superseded" and lasts in (_THIS_TASK, _DAYS, _MONTHS)


def _usual_span(mention: Mention) -> timedelta | None:
    """How long a passing state, a plan or a limited order holds when no end is given."""
    if mention.relation in ("did", "died", "allergic_to"):
        return None
    if "brief" in mention.flags or mention.relation == "staying_at":
        return _THIS_TASK if mention.relation == "instruction" else _DAYS
    return _MONTHS if "months" in mention.flags or mention.relation == "plan" else None
