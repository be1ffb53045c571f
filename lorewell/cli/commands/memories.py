"""Commands that read memories: `recall`, `prompt`, `facts`, `tracked` and `status`."""

from functools import partial
from typing import Annotated

import typer

from lorewell.cli.options import (
    AsJson,
    AsOf,
    History,
    Project,
    Space,
    Tenant,
    User,
    Where,
    filter_of,
    open_store,
)

commands = typer.Typer()


@commands.command()
def recall(
    query: str,
    user: User,
    k: Annotated[int, typer.Option("--k", "-k", help="How many memories at most.")] = 10,
    budget: Annotated[int | None, typer.Option(help="How many tokens at most.")] = None,
    as_of: AsOf = None,
    history: History = False,
    deep: Annotated[bool, typer.Option("--deep", help="Use the reranker and the LLM.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show how each was found.")] = False,
    where: Where = None,
    project: Project = None,
    space: Space = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Find the memories that bear on a query."""
    from lorewell.cli import views

    with open_store() as well:
        found = well.recall(
            query,
            user_id=user,
            k=k,
            budget=budget,
            as_of=as_of,
            history=history,
            deep=deep,
            explain=explain,
            where=filter_of(where),
            project=project,
            space=space,
            tenant=tenant,
        )
    views.show(found, views.recall, as_json)


@commands.command()
def prompt(
    turn: str,
    user: User,
    budget: Annotated[int, typer.Option(help="Total tokens. Memory gets a quarter.")] = 4_000,
    where: Where = None,
    project: Project = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Show the prompt that a model would get for one message from the user."""
    from lorewell.cli import views

    with open_store() as well:
        built = well.prompt(
            turn,
            user_id=user,
            budget=budget,
            where=filter_of(where),
            project=project,
            tenant=tenant,
        )
    views.show(built, views.prompt, as_json)


@commands.command()
def facts(
    user: User,
    as_of: AsOf = None,
    history: History = False,
    where: Where = None,
    project: Project = None,
    space: Space = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """List a user's facts."""
    from lorewell.cli import views

    with open_store() as well:
        found = well.facts(
            user_id=user,
            as_of=as_of,
            history=history,
            where=filter_of(where),
            project=project,
            space=space,
            tenant=tenant,
        )
    views.show(found, views.facts, as_json)


@commands.command()
def tracked(
    user: User,
    closed: Annotated[
        bool, typer.Option("--closed", help="Show finished, dropped and past items too.")
    ] = False,
    as_of: AsOf = None,
    where: Where = None,
    project: Project = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """List a user's open items, amounts by month, goals and documents. JSON has every item."""
    from lorewell.cli import views
    from lorewell.cli.views import tracking

    with open_store() as well:
        found = well.tracked(
            user_id=user, as_of=as_of, where=filter_of(where), project=project, tenant=tenant
        )
    views.show(found, partial(tracking.tracked, closed=closed), as_json)


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Count what the store holds, and what is waiting."""
    from lorewell.cli import views

    with open_store() as well:
        views.show(well.status(), views.status, as_json)
