"""The `lorewell` command. Heavy modules are imported inside commands, to keep `--help` quick."""

import sys

import typer

from lorewell.cli import data, evaluation, pipeline, reading

app = typer.Typer(
    help="Long-term memory for LLM products. The store is the folder at LOREWELL_HOME.",
    no_args_is_help=True,
    add_completion=False,
    # The fancy traceback prints local variables, and those hold users' text.
    pretty_exceptions_enable=False,
)
for group in (pipeline, reading, data, evaluation):
    app.add_typer(group.commands)


def main() -> None:
    try:
        app()
    except Exception as error:
        from lorewell.schemas.errors import LorewellError

        if not isinstance(error, LorewellError):
            raise
        sys.exit(f"Error: {error}")
