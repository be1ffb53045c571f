"""The caller's hints for reading a file: `--user`, `--member`, `--column` and `--date-order`."""

from collections.abc import Iterable, Mapping

from lorewell.infra.importers.names import any_field_for, field_for, plain_name
from lorewell.infra.importers.times import DateOrder
from lorewell.schemas.errors import InvalidInputError, checked
from lorewell.schemas.events.event import Event, Scope

NAME_THE_USER = "Say whose it is with --user NAME (in Python, user_id=)."
NAME_THE_MEMBER = "Say who the user is with --member NAME (in Python, member=)."


class Hints:
    def __init__(
        self,
        user_id: str | None = None,
        columns: Mapping[str, str] | None = None,
        member: str | None = None,
        date_order: DateOrder | None = None,
    ) -> None:
        """`columns` gives, for an event's field, the column or key that holds it."""
        self.user_id = None if user_id is None else checked(Scope, user_id=user_id).user_id
        self.member, self.date_order = member, date_order
        self.columns = {_field(name): column for name, column in (columns or {}).items()}
        self._fields = {_key(column): field for field, column in self.columns.items()}
        if len(self._fields) != len(columns or {}):
            raise InvalidInputError("--column names a field or a column twice.")

    @property
    def given(self) -> bool:
        """Whether any hint is set, which means that the file was not written for Lorewell."""
        return self.user_id is not None or bool(self.columns)

    @property
    def takes_messages(self) -> bool:
        """Whether to read a bare role and content as a chat message.

        Without `user_id` it is read as an event, whose user an API key may still supply.
        """
        return self.user_id is not None and not self.columns

    def require_user(self, file_name: str) -> str:
        """For an export that never names its user. Even its dead letters need one, for erasure."""
        if self.user_id is None:
            raise InvalidInputError(f"{file_name} names no user. {NAME_THE_USER}")
        return self.user_id

    def renamed(self, column: str) -> str:
        """The field that a column is mapped to, or else its own name.

        A column named like a field that is mapped to another column goes under metadata.
        """
        if not self.columns:
            return column
        displaced = any_field_for(column) in self.columns
        return self._fields.get(_key(column)) or (f"metadata.{column}" if displaced else column)

    def missing_from(self, columns: Iterable[str]) -> list[str]:
        present = set(map(_key, columns))
        return [column for column in self.columns.values() if _key(column) not in present]

    def check(self, file_name: str, columns: list[str]) -> None:
        """Refuses a table in which every row would fail for the same reason."""
        if missing := self.missing_from(columns):
            raise no_column(file_name, missing[0])
        fields = [field for column in columns if (field := field_for(self.renamed(column)))]
        for field in fields:
            if fields.count(field) > 1:
                raise InvalidInputError(f"{file_name} has two columns for {field}. Remove one.")
        if "user_id" not in fields and self.user_id is None:
            raise InvalidInputError(
                f"{file_name} has no user_id column. {NAME_THE_USER} Or name the column that"
                " holds it, with --column user_id=COLUMN."
            )
        has_facts = {"kind", "key"} <= {any_field_for(self.renamed(each)) for each in columns}
        if {"content", "attachments", "signal"}.isdisjoint(fields) and not has_facts:
            raise InvalidInputError(
                f"{file_name} has no content column. Name the one that holds the text, with"
                " --column content=COLUMN. A table of facts has kind, key and value."
            )


def no_column(file_name: str, column: str) -> InvalidInputError:
    return InvalidInputError(
        f"{file_name} has no column named {column!r}. Check --column FIELD=COLUMN."
    )


def _field(name: str) -> str:
    if field := any_field_for(name):
        return field
    raise InvalidInputError(
        f"{name!r} is no field of an event. Write --column FIELD=COLUMN, such as content=Message."
        f" The fields: {', '.join(Event.model_fields)}."
    )


def _key(column: str) -> str:
    return plain_name(column) or column.strip()
