"""Commands for feedback: `flywheel`, `rankers`, `datasets`, `opt-out`, `procedures`."""

from typing import Annotated

import typer

from lorewell.cli.options import AsJson, Now, Tenant, User, open_store

commands = typer.Typer()
procedures = typer.Typer(help="See, share and roll back what was learnt.", no_args_is_help=True)
commands.add_typer(procedures, name="procedures")

UserOrShared = Annotated[
    str | None, typer.Option("--user", help="Without it, the shared procedures.")
]
To = Annotated[int | None, typer.Option(help="A version, or 0. By default, the previous one.")]


@commands.command("flywheel")
def run_flywheel(now: Now = None, as_json: AsJson = False) -> None:
    """Learn from feedback: memories, procedures, the ranker, and training data."""
    from lorewell.cli.views import flywheel, show, working

    with open_store() as well, working("Learning"):
        report = well.flywheel(now)
    show(report, flywheel.flywheel, as_json)


@commands.command()
def rankers(
    roll_back: Annotated[bool, typer.Option("--roll-back", help="Use an earlier one.")] = False,
    to: To = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """List a tenant's rankers, or roll back to one."""
    from lorewell.cli.views import flywheel, show

    if to is not None and not roll_back:
        raise typer.BadParameter("--to goes with --roll-back")
    with open_store() as well:
        if roll_back:
            well.roll_back_ranker(to, tenant=tenant)
        show(well.rankers(tenant=tenant), flywheel.rankers, as_json)


@commands.command()
def datasets(tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """List the versions of a tenant's training data."""
    from lorewell.cli.views import flywheel, show

    with open_store() as well:
        show(well.datasets(tenant=tenant), flywheel.datasets, as_json)


@commands.command()
def opt_out(
    user: User,
    undo: Annotated[bool, typer.Option("--undo", help="Opt the user in again.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Keep a user out of training data, proposals and the ranker's fit."""
    with open_store() as well:
        well.opt_out(user_id=user, opted_out=not undo, tenant=tenant)
    typer.echo("Opted in, from the next flywheel run." if undo else "Opted out.")


@procedures.command("list")
def list_procedures(
    user: UserOrShared = None, tenant: Tenant = "default", as_json: AsJson = False
) -> None:
    """List a user's own procedures, or those that are shared."""
    from lorewell.cli.views import flywheel, show

    with open_store() as well:
        if user is None:
            found = well.shared_procedures(tenant=tenant)
        else:
            found = well.procedures(user_id=user, tenant=tenant)
    show(found, flywheel.procedures, as_json)


@procedures.command()
def proposals(tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """List the users' procedures that await a review for sharing."""
    from lorewell.cli.views import flywheel, show

    with open_store() as well:
        show(well.proposals(tenant=tenant), flywheel.procedures, as_json)


@procedures.command()
def approve(
    procedure_id: str,
    user: User,
    text: Annotated[str | None, typer.Option(help="Share it with this wording.")] = None,
    replaces: Annotated[
        str | None, typer.Option(help="The id of a shared procedure to replace.")
    ] = None,
    tenant: Tenant = "default",
) -> None:
    """Share a user's procedure with all users of its agent."""
    with open_store() as well:
        own = {each.id: each for each in well.procedures(user_id=user, tenant=tenant)}
        if procedure_id not in own:
            raise typer.BadParameter("this user has no procedure with that id")
        name = well.approve_procedure(
            own[procedure_id], text=text, replaces=replaces, tenant=tenant
        )
    typer.echo(f"Shared as {name}.")


@procedures.command()
def decline(
    procedure_id: str,
    user: User,
    undo: Annotated[bool, typer.Option("--undo", help="Put it back among the proposals.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Decline to share a procedure. Its own user keeps it."""
    with open_store() as well:
        well.decline_procedure(procedure_id, user_id=user, declined=not undo, tenant=tenant)
    typer.echo("Proposed again." if undo else "Declined.")


@procedures.command()
def roll_back(
    procedure_id: str, user: UserOrShared = None, to: To = None, tenant: Tenant = "default"
) -> None:
    """Go back to an earlier version of a procedure, or turn it off with --to 0."""
    with open_store() as well:
        if user is None:
            well.roll_back_shared_procedure(procedure_id, to, tenant=tenant)
        else:
            well.roll_back_procedure(procedure_id, to, user_id=user, tenant=tenant)
    typer.echo("Rolled back.")
