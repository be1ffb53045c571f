"""Arguments and options that several commands share."""

import json
import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from lorewell.client import Lorewell


def open_store(date_order: Literal["dmy", "mdy"] | None = None) -> "Lorewell":
    """Connects to the server if one is configured or running, and otherwise opens the folder."""
    from lorewell.discovery import connect

    return connect(date_order=date_order)


def log_to_terminal() -> None:
    """Sends Lorewell's log to stderr. Other libraries' logs stay off: they may quote users."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("lorewell")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


def moment_of(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("write it as 2026-03-02 or 2026-03-02T09:00+01:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def column_mapping(pairs: list[str] | None) -> dict[str, str]:
    columns = {field: column for field, _, column in (pair.partition("=") for pair in pairs or ())}
    if len(columns) != len(pairs or ()) or not all(columns.values()):
        raise typer.BadParameter(
            "write FIELD=COLUMN, such as content=Message, once for each field",
            param_hint="--column",
        )
    return columns


def filter_of(given: list[str] | None) -> dict[str, object] | None:
    """Joins `--where` options into one filter. A field that is repeated may have either value."""
    values: dict[str, list[str]] = {}
    written: dict[str, object] = {}
    for each in given or ():
        field, equals, value = each.partition("=")
        if each.lstrip().startswith("{"):
            try:
                written |= json.loads(each)
            except ValueError as error:
                raise typer.BadParameter(f"not JSON: {error}", param_hint="--where") from None
        elif equals and not field.endswith(("<", ">", "!")):
            values.setdefault(field, []).append(value)
        else:
            raise typer.BadParameter(
                """write FIELD=VALUE, or JSON such as {"priority": {"gte": 2}}""",
                param_hint="--where",
            )
    return {**values, **written} or None


Files = Annotated[
    list[Path],
    typer.Argument(
        exists=True,
        dir_okay=False,
        help="Events as JSONL, JSON, CSV or Parquet, or another product's export.",
    ),
]
FileUser = Annotated[str | None, typer.Option("--user", help="The user, where a file names none.")]
Member = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The user's name in a group export, if it is not --user."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=COLUMN",
        help="The column that holds an event's field, such as content=Message. Repeat it.",
    ),
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None,
    typer.Option(help="How to read 01/02/2024, where the file does not show it."),
]
User = Annotated[str, typer.Option("--user", help="The user's id.")]
Tenant = Annotated[str, typer.Option(help="The user's tenant.")]
Space = Annotated[str | None, typer.Option(help="A shared space, in place of the user's own.")]
Project = Annotated[str | None, typer.Option(help="Leave out what holds only in other projects.")]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=VALUE",
        help="Filter by metadata, category or occurred_at. Repeat it, or give JSON for ranges.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
History = Annotated[bool, typer.Option("--history", help="Include facts that no longer hold.")]
AsOf = Annotated[
    datetime | None,
    typer.Option(parser=moment_of, metavar="TIME", help="As things stood then. UTC by default."),
]
Now = Annotated[
    datetime | None,
    typer.Option(parser=moment_of, metavar="TIME", help="Run as if it were this time."),
]
