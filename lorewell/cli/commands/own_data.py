"""Commands for what the product itself knows and cares about: `set-fact` and `schema`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from lorewell.cli.options import AsJson, Tenant, User, moment_of, open_store

if TYPE_CHECKING:
    from lorewell.schemas.memory.statement import Category

commands = typer.Typer()
schema = typer.Typer(help="Declare a tenant's own types of fact.", no_args_is_help=True)
commands.add_typer(schema, name="schema")


@commands.command("set-fact")
def set_fact(
    key: str,
    user: User,
    value: Annotated[str | None, typer.Argument()] = None,
    end: Annotated[bool, typer.Option("--end", help="End it, in place of a value.")] = False,
    at: Annotated[
        datetime | None,
        typer.Option(parser=moment_of, metavar="TIME", help="When it changed. Now by default."),
    ] = None,
    category: Annotated[str | None, typer.Option(help="Such as health or preference.")] = None,
    tenant: Tenant = "default",
) -> None:
    """Set a fact that the product knows, such as a user's plan."""
    if end == bool(value):
        raise typer.BadParameter("give either a value or --end")
    with open_store() as well:
        kind = cast("Category | None", category)
        well.set_fact(key, value, user_id=user, occurred_at=at, category=kind, tenant=tenant)
    typer.echo("Ended." if end else "Set.")


@schema.command("set")
def set_schema(
    file: Annotated[Path, typer.Argument(help="TOML or JSON, with a table for each type.")],
    tenant: Tenant = "default",
) -> None:
    """Declare the types, for events from now on."""
    with open_store() as well:
        version = well.set_schema(file, tenant=tenant).version
    typer.echo(f"Version {version} is in force. For stored events, run `lorewell schema apply`.")


@schema.command("show")
def show_schema(tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """Show the types in force. As JSON, every version."""
    from lorewell.cli.views import operating, show

    with open_store() as well:
        show(well.schemas(tenant=tenant), operating.schemas, as_json)


@schema.command("apply")
def apply_schema(
    tenant: Tenant = "default",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count and estimate.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read the tenant's stored events again. What is never stored is removed for good."""
    from lorewell.cli.views import lifecycle, show

    with open_store() as well:
        report = well.apply_schema(tenant=tenant, dry_run=dry_run)
    show(report, lifecycle.estimate if dry_run else lifecycle.backfill, as_json)
