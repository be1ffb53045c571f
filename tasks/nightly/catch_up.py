"""The catch-up step: a last try for users whose own writes overtook each earlier one."""

from collections.abc import Callable

from lorewell.schemas.reports import NightlyReport
from lorewell.schemas.totals import total
from lorewell.tasks.isolation import OVERTAKEN


def caught_up(report: NightlyReport, again: Callable[[list[str]], NightlyReport]) -> NightlyReport:
    """Calls `again` with the keys of the overtaken users, and adds its report in place of them."""
    if not (keys := [each.key for each in report.held if each.cause == OVERTAKEN]):
        return report
    others = tuple(each for each in report.held if each.cause != OVERTAKEN)
    return total([report.model_copy(update={"held": others}), again(keys)])
