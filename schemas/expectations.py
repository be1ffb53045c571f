"""The Great Expectations suites, by the table that each one validates.

Data Docs show failing values, so the tables hold derived columns only: no text and no raw ids.
`tasks/nightly/check.py` makes the nightly tables, and `tasks/flywheel/datasets.py` the examples.
"""

from great_expectations.expectations import core as gxe
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.row_conditions import Column

MAX_RETIRED_SHARE = 0.5
# Retiring a handful is no mass change, even for a user who has little else.
MIN_MASS_CHANGE = 20
MAX_LENGTH_DRIFT = 3
MAX_EXAMPLE_CHARS = 60_000


def suites() -> dict[str, list[Expectation]]:
    """A failure holds back the user in that row, unless its severity is only a warning.

    Reports show expectations with the same description as one check, and "store.index" as "store".
    """
    return {
        "events": [
            _unique("event", "Each event is logged once"),
            _masked("No event holds a secret"),
            gxe.ExpectColumnValuesToBeBetween(
                column="days_ahead",
                max_value=1,
                description="No event is dated in the future",
                severity=FailureSeverity.WARNING,
            ),
        ],
        "memories": [
            _positive("text_length", "Each memory has text"),
            _masked("No memory holds a secret"),
            *(
                gxe.ExpectColumnValuesToBeBetween(
                    column=score,
                    min_value=0,
                    max_value=1,
                    description="Importance, emotion and confidence lie from 0 to 1",
                )
                for score in ("importance", "emotion_entropy", "confidence")
            ),
            *(
                gxe.ExpectColumnPairValuesAToBeGreaterThanB(
                    column_A=end,
                    column_B=start,
                    or_equal=True,
                    ignore_row_if="either_value_is_missing",
                    description="No memory ends before it begins",
                )
                for start, end in (("first_seen", "last_confirmed"), ("valid_from", "valid_to"))
            ),
        ],
        "memories.drift": [
            gxe.ExpectColumnMedianToBeBetween(
                column="length_ratio",
                min_value=1 / MAX_LENGTH_DRIFT,
                max_value=MAX_LENGTH_DRIFT,
                description="New messages are about as long as earlier ones",
                severity=FailureSeverity.WARNING,
            ),
        ],
        "store.sources": [
            _positive("cited", "Each memory cites events that are in the log"),
            _equal("cited", "logged", "Each memory cites events that are in the log"),
        ],
        "store.slots": [_unique("slot", "One value is current where only one can hold")],
        "store.index": [_equal("in_table", "in_index", "The index agrees with the table")],
        "store.retired": [
            gxe.ExpectColumnValuesToBeBetween(
                column="retired_share",
                max_value=MAX_RETIRED_SHARE,
                row_condition=Column("retired") >= MIN_MASS_CHANGE,
                description="No sudden mass change",
            ),
        ],
        # Here a failure withholds the row.
        "examples": [
            _positive("shortest", "No message is empty"),
            gxe.ExpectColumnValuesToBeBetween(
                column="length",
                max_value=MAX_EXAMPLE_CHARS,
                description=f"No row has over {MAX_EXAMPLE_CHARS:,} characters",
            ),
            _masked("No row holds a secret or contact details"),
            gxe.ExpectSelectColumnValuesToBeUniqueWithinRecord(
                column_list=["chosen", "rejected"],
                description="What is chosen is not what is rejected",
            ),
            gxe.ExpectColumnValuesToBeInSet(
                column="last_role",
                value_set=["user"],
                description="Each prompt ends with the user's turn",
            ),
        ],
    }


def _unique(column: str, description: str) -> Expectation:
    return gxe.ExpectCompoundColumnsToBeUnique(
        column_list=["user", column], description=description
    )


def _equal(one: str, other: str, description: str) -> Expectation:
    return gxe.ExpectColumnPairValuesToBeEqual(
        column_A=one, column_B=other, description=description
    )


def _positive(column: str, description: str) -> Expectation:
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=1, description=description)


def _masked(description: str) -> Expectation:
    """A flag, because a pattern that failed on the text itself would publish the secret."""
    return gxe.ExpectColumnValuesToBeInSet(
        column="masked", value_set=[True], description=description
    )
