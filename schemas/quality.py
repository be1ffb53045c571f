"""The Great Expectations suites. They see derived columns only: Data Docs show failing values."""

from great_expectations.expectations import core as gxe
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.metadata_types import FailureSeverity

MAX_RETIRED_SHARE = 0.5
MAX_EXAMPLE_CHARS = 60_000


def suites() -> dict[str, list[Expectation]]:
    """A failure holds back the user in that row, unless its severity is only a warning."""
    return {
        "events": [
            _true("unique", "Each event is logged once"),
            _true("masked", "No event holds a secret"),
            gxe.ExpectColumnValuesToBeBetween(
                column="days_ahead",
                max_value=1,
                description="No event is dated in the future",
                severity=FailureSeverity.WARNING,
            ),
        ],
        "memories": [
            gxe.ExpectColumnValuesToBeBetween(
                column="text_length", min_value=1, description="Each memory has text"
            ),
            _true("masked", "No memory holds a secret"),
            _true("scores_in_range", "Importance, emotion and confidence lie from 0 to 1"),
            _true("times_in_order", "No memory ends before it begins"),
        ],
        "store": [
            _none("untraceable", "Each memory cites events that are in the log"),
            _none("double_values", "One value is current where only one can hold"),
            _none("index_mismatches", "The index agrees with the table"),
            gxe.ExpectColumnValuesToBeBetween(
                column="retired_share",
                max_value=MAX_RETIRED_SHARE,
                description="No sudden mass change",
            ),
        ],
        # Here a failure withholds the row.
        "examples": [
            gxe.ExpectColumnValuesToBeBetween(
                column="shortest", min_value=1, description="No message is empty"
            ),
            gxe.ExpectColumnValuesToBeBetween(
                column="length",
                max_value=MAX_EXAMPLE_CHARS,
                description=f"No row has over {MAX_EXAMPLE_CHARS:,} characters",
            ),
            _true("masked", "No row holds a secret or contact details"),
            _true("sides_differ", "What is chosen is not what is rejected"),
            _true("ends_with_user", "Each prompt ends with the user's turn"),
        ],
    }


def _true(column: str, description: str) -> Expectation:
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=[True], description=description)


def _none(column: str, description: str) -> Expectation:
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=[0], description=description)
