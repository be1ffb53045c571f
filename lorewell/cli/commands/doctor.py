"""The `doctor` command. Its checks are in `lorewell.cli.checks`."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from lorewell.cli.options import AsJson

if TYPE_CHECKING:
    from lorewell.cli.views import View
    from lorewell.schemas.api.doctor import Checkup

commands = typer.Typer()


@commands.command()
def doctor(
    timeout: Annotated[
        float,
        typer.Option(min=1, max=300, metavar="SECONDS", help="How long to wait for a server."),
    ] = 5,
    as_json: AsJson = False,
) -> None:
    """Check the store, encoder, LLM, broker and Prefect server. It changes nothing."""
    from lorewell.cli import views

    os.environ["HF_HUB_OFFLINE"] = "1"  # A check downloads nothing.
    logging.disable()  # Once Prefect is imported, the Kafka client's log reaches the terminal.
    with views.working("Checking"), TemporaryDirectory() as spare:
        # Prefect creates its folder as it is imported.
        if not Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser().exists():
            os.environ["PREFECT_HOME"] = spare
        from lorewell.cli.checks import check_all

        checkup = check_all(timeout)
    views.show(checkup, _view, as_json)
    raise typer.Exit(not checkup.ok)


def _view(checkup: "Checkup") -> "View":
    from lorewell.cli.views import count, table

    yield table(["Part", "State", ""], ([c.part, c.state, c.detail] for c in checkup.checks))
    problems = sum(check.state == "problem" for check in checkup.checks)
    yield f"{count(problems, 'problem')}." if problems else "No problems."
