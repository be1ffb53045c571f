"""The record of a run, as the console lists it. Like a report, it holds no user's text."""

from pydantic import AwareDatetime

from lorewell.schemas.base import Frozen
from lorewell.schemas.reports import NightlyReport


class RunRecord(Frozen):
    started_at: AwareDatetime
    seconds: float
    now: AwareDatetime
    """The moment that its rules were given, and so the time of each change that it logged."""
    report: NightlyReport = NightlyReport()
    failure: str | None = None
    """Why it ended early, and so reported nothing."""
