"""Commands for what the product itself knows: `set-fact`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, cast

import typer

from lorewell.cli.options import Tenant, User, moment_of, open_store

if TYPE_CHECKING:
    from lorewell.schemas.memory.statement import Category

commands = typer.Typer()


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
