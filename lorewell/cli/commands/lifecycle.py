"""The data's lifecycle: `erase`, `purge`, `backup`, `restore`, `repair` and `backfill`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from lorewell.cli.options import AsJson, Tenant, User, moment_of, open_store

commands = typer.Typer()

Yes = Annotated[bool, typer.Option("--yes", help="Confirm it. This cannot be undone.")]


@commands.command()
def erase(
    user: User,
    session: Annotated[str | None, typer.Option(help="Only this session.")] = None,
    event: Annotated[str | None, typer.Option(help="Only this event.")] = None,
    tenant: Tenant = "default",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a user, a session or an event, with all that was derived from it."""
    from lorewell.cli.views import lifecycle, show

    if not yes:
        raise typer.BadParameter("an erasure cannot be undone; confirm it with --yes")
    with open_store() as well:
        receipt = well.erase(user_id=user, session_id=session, event_id=event, tenant=tenant)
    show(receipt, lifecycle.receipt, as_json)


@commands.command()
def purge(as_json: AsJson = False) -> None:
    """Rewrite the files that hold erased bytes or many dead rows, as each night does."""
    from lorewell.cli.views import lifecycle, show

    with open_store() as well:
        show(well.purge(), lifecycle.purge, as_json)


@commands.command()
def backup(folder: Path, as_json: AsJson = False) -> None:
    """Copy the store into a new or empty folder."""
    from lorewell.cli.views import lifecycle, show

    with open_store() as well:
        show(well.backup(folder.absolute()), lifecycle.backup, as_json)


@commands.command()
def restore(
    folder: Path,
    receipts: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A file or folder of erasures' receipts, as JSON."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Replace the store with a backup. Data erased since the backup stays erased."""
    from lorewell.cli.views import lifecycle, show
    from lorewell.client import Lorewell
    from lorewell.settings import read_settings

    if not yes and any(read_settings().home.expanduser().glob("*.duckdb")):
        raise typer.BadParameter("this replaces the store at LOREWELL_HOME; confirm it with --yes")
    show(Lorewell.restore(folder, receipts=receipts or ()), lifecycle.restore, as_json)


@commands.command()
def repair(
    shards: Annotated[int, typer.Option(min=1, max=256, help="How many the store was made with.")],
) -> None:
    """Make a new control file for a store that has lost its own and kept all its shards."""
    from lorewell.infra.store.repair import rebuild_control
    from lorewell.settings import read_settings

    rebuild_control(read_settings().home.expanduser(), shards)
    typer.echo(
        "Repaired, with every user's memories and erasures. API keys, grants, schemas, rankers "
        "and shared procedures were in the lost file: make them again, and then a new backup."
    )


@commands.command()
def backfill(
    since: Annotated[
        datetime | None, typer.Option(parser=moment_of, metavar="TIME", help="From this time.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(parser=moment_of, metavar="TIME", help="Before this time.")
    ] = None,
    user: Annotated[str | None, typer.Option("--user", help="Only this user.")] = None,
    tenant: Tenant = "default",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count and estimate.")] = False,
    as_json: AsJson = False,
) -> None:
    """Extract facts from stored events again, and queue them for the LLM if one is set."""
    from lorewell.cli.views import lifecycle, show

    with open_store() as well:
        report = well.backfill(
            since=since, until=until, user_id=user, tenant=tenant, dry_run=dry_run
        )
    show(report, lifecycle.estimate if dry_run else lifecycle.backfill, as_json)
