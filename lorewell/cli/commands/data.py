"""Commands that move data: `export` and `import`, and `dead-letters` and `replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lorewell.cli.commands import lifecycle
from lorewell.cli.options import AsJson, Tenant, open_store

commands = typer.Typer()
commands.add_typer(lifecycle.commands)


@commands.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Standard output, if left out.")] = None,
    user: Annotated[str | None, typer.Option("--user", help="Only this user.")] = None,
    tenant: Tenant = "default",
    _: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Write a user or the whole store, with all history, as JSON Lines."""
    with open_store() as well:
        well.export(file or sys.stdout.buffer, user_id=user, tenant=tenant)


@commands.command("import")
def import_(file: Path, as_json: AsJson = False) -> None:
    """Import the users in an export file, skipping those that this store has already."""
    from lorewell.cli import views

    with open_store() as well:
        views.show(well.import_file(file), views.imported, as_json)


@commands.command()
def dead_letters(as_json: AsJson = False) -> None:
    """List the rows that were rejected, with their place and cause."""
    from lorewell.cli import views

    with open_store() as well:
        views.show(well.dead_letters(), views.dead_letters, as_json)


@commands.command()
def replay(
    ids: Annotated[list[str] | None, typer.Argument(help="All of them, if left out.")] = None,
    discard: Annotated[bool, typer.Option("--discard", help="Discard them instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try dead letters again."""
    from lorewell.cli import views
    from lorewell.schemas.reports import IngestReport

    if discard and not ids:
        raise typer.BadParameter("name the dead letters to discard")
    with open_store() as well:
        chosen = ids or [letter.id for letter in well.dead_letters()]
        if discard:
            for letter_id in chosen:
                well.discard(letter_id)
        else:
            views.show(sum(map(well.replay, chosen), IngestReport()), views.ingest, as_json)
