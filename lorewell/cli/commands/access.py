"""Commands for API keys and shared spaces: `keys` and `spaces`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, cast

import typer

from lorewell.cli.options import AsJson, Tenant, open_store

if TYPE_CHECKING:
    from lorewell.schemas.api.access import KeyRole

commands = typer.Typer()
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
spaces = typer.Typer(help="Share memories between users or agents.", no_args_is_help=True)
commands.add_typer(keys, name="keys")
commands.add_typer(spaces, name="spaces")


Member = Annotated[str | None, typer.Option("--user", help="The user's id.")]
Everyone = Annotated[
    bool, typer.Option("--everyone", help="All the tenant's users, for reading only.")
]


class Role(StrEnum):
    publish = "publish"
    read = "read"
    admin = "admin"


@keys.command("create")
def create_key(
    role: Annotated[list[Role], typer.Option(help="What the key may do. Repeat it for more.")],
    tenant: Annotated[str | None, typer.Option(help="Its tenant; `default` if left out.")] = None,
    all_tenants: Annotated[
        bool, typer.Option("--all-tenants", help="For operators, consumers and workers.")
    ] = False,
    user: Annotated[str | None, typer.Option("--user", help="Bind it to this user.")] = None,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it. Only its hash is kept."""
    from lorewell.cli.views import operating, show

    if all_tenants and tenant is not None:
        raise typer.BadParameter("give --tenant or --all-tenants, not both")
    key_tenant = None if all_tenants else "default" if tenant is None else tenant
    with open_store() as well:
        roles = cast("list[KeyRole]", [each.value for each in role])
        made = well.create_key(roles, tenant=key_tenant, user_id=user, name=name)
    show(made, operating.new_key, as_json)


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, revoked ones too."""
    from lorewell.cli.views import operating, show

    with open_store() as well:
        show(well.keys(), operating.keys, as_json)


@keys.command("revoke")
def revoke_key(key_id: str) -> None:
    """Revoke a key, so that it is refused from now on."""
    with open_store() as well:
        well.revoke_key(key_id)
    typer.echo("Revoked.")


@spaces.command()
def grant(
    space: str,
    user: Member = None,
    everyone: Everyone = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Allow reading only.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Give a user, an agent or everyone access to a space."""
    with open_store() as well:
        well.grant(
            space, user_id=user, everyone=everyone, write=not (read_only or everyone), tenant=tenant
        )
    typer.echo("Granted.")


@spaces.command()
def revoke(
    space: str, user: Member = None, everyone: Everyone = False, tenant: Tenant = "default"
) -> None:
    """Remove a user's access to a space. What they contributed stays."""
    with open_store() as well:
        well.revoke(space, user_id=user, everyone=everyone, tenant=tenant)
    typer.echo("Revoked.")


@spaces.command("list")
def list_grants(tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """List a tenant's grants."""
    from lorewell.cli.views import operating, show

    with open_store() as well:
        show(well.grants(tenant=tenant), operating.grants, as_json)
