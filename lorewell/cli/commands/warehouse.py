"""Commands for a team's own systems: `export-tables` and `changes`."""

from pathlib import Path
from typing import Annotated

import typer

from lorewell.cli.options import AsJson, open_store

commands = typer.Typer()

OneTenant = Annotated[str | None, typer.Option(help="Only this tenant.")]


@commands.command()
def export_tables(folder: Path, tenant: OneTenant = None, as_json: AsJson = False) -> None:
    """Write facts, events, changes, feedback, amounts and list items as Parquet tables."""
    from lorewell.cli import views
    from lorewell.cli.views import warehouse

    with open_store() as well:
        views.show(well.export_tables(folder, tenant=tenant), warehouse.tables, as_json)


@commands.command()
def changes(
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Go on from an earlier page's cursor.")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most items in the page.")] = 100,
    tenant: OneTenant = None,
    as_json: AsJson = False,
) -> None:
    """Show a page of what has happened to memories, and the cursor for the next."""
    from lorewell.cli import views
    from lorewell.cli.views import warehouse

    with open_store() as well:
        views.show(well.changes(after, limit=limit, tenant=tenant), warehouse.page, as_json)
