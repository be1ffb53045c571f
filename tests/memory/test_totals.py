"""Reports add up by one rule, whether by `+` or by `total`."""

from collections import Counter

from lorewell.schemas.reports import IngestReport, LLMReport
from lorewell.schemas.totals import total


def test_counts_add_up_and_every_row_keeps_its_id():
    one = IngestReport(accepted=1, skipped=Counter(tool=1), event_ids=("a", None))
    both = IngestReport(accepted=2, skipped=Counter(tool=2), event_ids=("a", None, "a", None))
    assert one + one == total([one, one]) == both
    assert isinstance((one + one).skipped, Counter)


def test_problem_is_told_once():
    one, other = LLMReport(problems=("down",)), LLMReport(problems=("slow", "down"))
    assert (one + other).problems == ("down", "slow")
