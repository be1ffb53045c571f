"""The command that measures recall."""

import typer

commands = typer.Typer()
