"""The record of a nightly run, as the console lists it. It holds no user's text."""

from pydantic import AwareDatetime

from lorewell.schemas.base import Frozen
from lorewell.schemas.reports import NightlyReport


class RunRecord(Frozen):
    started_at: AwareDatetime
    seconds: float
    now: AwareDatetime
    """The time that the run used as "now". Each change that it logged has this time."""
    report: NightlyReport = NightlyReport()
    failure: str | None = None
    """If the run ended early, the reason. The report is then empty."""
