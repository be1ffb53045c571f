"""The `lorewell` command. Heavy modules are imported inside commands, to keep `--help` quick."""

import os
import sys

import typer

from lorewell.cli.commands import (
    access,
    agent,
    data,
    doctor,
    episodes,
    evaluation,
    flywheel,
    hook,
    kafka,
    memories,
    own_data,
    pipeline,
    serving,
    sharding,
    training,
    warehouse,
)

app = typer.Typer(
    help="Long-term memory for LLM products. The store is the folder at LOREWELL_HOME, "
    "or the one that the server at LOREWELL_URL holds.",
    no_args_is_help=True,
    add_completion=False,
    # The fancy traceback prints local variables, and those hold users' text.
    pretty_exceptions_enable=False,
)
for group in (
    pipeline,
    memories,
    own_data,
    data,
    warehouse,
    kafka,
    serving,
    doctor,
    flywheel,
    training,
    episodes,
    agent,
    hook,
    access,
    sharding,
    evaluation,
):
    app.add_typer(group.commands)


def main() -> None:
    # A recall's matrices are small. BLAS's spare threads would only spin, and double its CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except Exception as error:
        from lorewell.schemas.errors import LorewellError

        if not isinstance(error, LorewellError):
            raise
        sys.exit(f"Error: {error}")
