"""The flywheel's commands."""

from typing import Annotated

import typer

from lorewell.cli.options import AsJson, Now, Tenant, User, open_store

commands = typer.Typer()
procedures = typer.Typer(help="See, share and roll back what was learnt.", no_args_is_help=True)
commands.add_typer(procedures, name="procedures")

Owner = Annotated[str | None, typer.Option("--user", help="Without it, the shared procedures.")]
To = Annotated[int | None, typer.Option(help="A version, or 0. By default, the one before.")]


@commands.command()
def flywheel(now: Now = None, as_json: AsJson = False) -> None:
    """Learn from feedback: memories, procedures, the ranker, and training data."""
    from lorewell.cli import views
    from lorewell.cli.views import flywheel as flywheel_views

    with open_store() as well, views.working("Learning"):
        report = well.flywheel(now)
    views.show(report, flywheel_views.flywheel, as_json)


@commands.command()
def rankers(
    roll_back: Annotated[bool, typer.Option("--roll-back", help="Serve an earlier one.")] = False,
    to: To = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """List a tenant's rankers, or roll back to one."""
    from lorewell.cli import views
    from lorewell.cli.views import flywheel as flywheel_views

    if to is not None and not roll_back:
        raise typer.BadParameter("--to goes with --roll-back")
    with open_store() as well:
        if roll_back:
            well.roll_back_ranker(to, tenant=tenant)
        views.show(well.rankers(tenant=tenant), flywheel_views.rankers, as_json)


@commands.command()
def datasets(tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """List the versions of a tenant's training data."""
    from lorewell.cli import views
    from lorewell.cli.views import flywheel as flywheel_views

    with open_store() as well:
        views.show(well.datasets(tenant=tenant), flywheel_views.datasets, as_json)


@commands.command()
def opt_out(
    user: User,
    undo: Annotated[bool, typer.Option("--undo", help="Let them back in.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Keep a user out of training data, proposals and the ranker's fit."""
    with open_store() as well:
        well.opt_out(user_id=user, opted_out=not undo, tenant=tenant)
    typer.echo("Opted in, from the next flywheel run." if undo else "Opted out.")


@procedures.command("list")
def list_procedures(
    user: Owner = None, tenant: Tenant = "default", as_json: AsJson = False
) -> None:
    """List a user's own procedures, or those that are shared."""
    from lorewell.cli import views
    from lorewell.cli.views import flywheel as flywheel_views

    with open_store() as well:
        if user is None:
            found = well.shared_procedures(tenant=tenant)
        else:
            found = well.procedures(user_id=user, tenant=tenant)
    views.show(found, flywheel_views.procedures, as_json)


@procedures.command()
def proposals(tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """List the users' procedures that await a review for sharing."""
    from lorewell.cli import views
    from lorewell.cli.views import flywheel as flywheel_views

    with open_store() as well:
        views.show(well.proposals(tenant=tenant), flywheel_views.procedures, as_json)


@procedures.command()
def approve(
    procedure_id: str,
    user: User,
    text: Annotated[str | None, typer.Option(help="Share it in these words.")] = None,
    replaces: Annotated[str | None, typer.Option(help="A shared procedure's id.")] = None,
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
def decline(procedure_id: str, user: User, tenant: Tenant = "default") -> None:
    """Leave a procedure to its own user."""
    with open_store() as well:
        well.decline_procedure(procedure_id, user_id=user, tenant=tenant)
    typer.echo("Declined.")


@procedures.command()
def roll_back(
    procedure_id: str, user: Owner = None, to: To = None, tenant: Tenant = "default"
) -> None:
    """Put an earlier version in force, or with --to 0 none."""
    with open_store() as well:
        if user is None:
            well.roll_back_shared_procedure(procedure_id, to, tenant=tenant)
        else:
            well.roll_back_procedure(procedure_id, to, user_id=user, tenant=tenant)
    typer.echo("Rolled back.")
