"""Commands that run the pipeline: `run`, `ingest`, `nightly` and `reindex`."""

import os
from functools import partial
from typing import Annotated

import typer

from lorewell.cli.options import (
    AsJson,
    Columns,
    DateOrder,
    Files,
    FileUser,
    Member,
    Now,
    column_mapping,
    open_store,
)

commands = typer.Typer()

_PREFECT_DEFAULTS = {
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
    # The first start builds Prefect's database, which outlasts the default on a busy machine.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}


@commands.command()
def run(
    files: Files,
    user: FileUser = None,
    member: Member = None,
    column: Columns = None,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Ingest the files and then do the nightly run, as one Prefect flow."""
    from pydantic import SecretStr

    from lorewell.cli import views

    columns = column_mapping(column)
    open_store().close()  # Fail now if the store is in use, not after Prefect has started.
    os.environ.update(_PREFECT_DEFAULTS | dict(os.environ))
    if date_order:
        os.environ["LOREWELL_DATE_ORDER"] = date_order
    with views.working("Starting Prefect"):
        from lorewell.flows.pipeline import run_flow
        from lorewell.flows.prefect_server import connect

        connect()
    user_id, name = (None if each is None else SecretStr(each) for each in (user, member))
    report = run_flow(files, user_id, columns, name)
    views.show(report, views.run, as_json)
    raise typer.Exit(report.ingest.all_rejected)


@commands.command()
def ingest(
    files: Files,
    user: FileUser = None,
    member: Member = None,
    column: Columns = None,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Ingest events or exports. They can be recalled as soon as this returns."""
    from lorewell.cli import views
    from lorewell.schemas.reports import IngestReport

    columns = column_mapping(column)
    with open_store(date_order) as well:
        take = partial(
            well.ingest_file, user_id=user, member=member, columns=columns, progress=True
        )
        report = sum(map(take, files), IngestReport())
    views.show(report, views.ingest, as_json)
    raise typer.Exit(report.all_rejected)


@commands.command()
def nightly(
    now: Now = None,
    force: Annotated[
        bool, typer.Option("--force", help="Apply changes even if a quality gate fails.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Deduplicate, consolidate, decay, check and reindex the users who need it."""
    from lorewell.cli import views

    with open_store() as well, views.working("Consolidating"):
        report = well.nightly(now, force=force)
    views.show(report, views.nightly, as_json)


@commands.command()
def reindex() -> None:
    """Encode every memory again, after a change of LOREWELL_ENCODER."""
    from lorewell.cli import views

    with open_store() as well, views.working("Encoding"):
        users = well.reindex()
    typer.echo(f"Reindexed {views.count(users, 'user')}.")
