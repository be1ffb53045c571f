"""The `hook` command, which Claude Code runs."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from lorewell.cli.commands.agent import UserOrLogin
from lorewell.cli.options import Tenant

commands = typer.Typer()

_BLOCKS_THE_PROMPT = 2


class _NeverBlocking(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A mistyped option exits with 1. Claude Code would take the usual 2 for a veto."""
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", None) == _BLOCKS_THE_PROMPT:
                vars(error)["exit_code"] = 1
            raise


@commands.command(cls=_NeverBlocking)
def hook(
    user: UserOrLogin,
    config: Annotated[
        bool, typer.Option("--config", help="Print what to add to Claude Code's settings.")
    ] = False,
    home: Annotated[
        Path,
        typer.Option(envvar="LOREWELL_HOME", help="The store's folder, one for all projects."),
    ] = Path("~/.lorewell"),
    project: Annotated[
        str | None,
        typer.Option(show_default="the directory's path", help="The project of the sessions."),
    ] = None,
    budget: Annotated[
        int, typer.Option(min=0, max=2_000, help="How many tokens of memory a prompt may get.")
    ] = 1_000,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=600, help="The most seconds that a prompt waits.")
    ] = 3,
    tenant: Tenant = "default",
) -> None:
    """Give Claude Code memory. It runs this as a hook, with an event on stdin."""
    from lorewell.integrations.claude_code.hook import Options, answer, configuration

    options = Options(user, home.expanduser().absolute(), project, tenant, budget, timeout)
    if config or (sys.stdin and sys.stdin.isatty()):
        typer.echo("Add this to ~/.claude/settings.json:", err=True)
        typer.echo(configuration(options))
    else:
        answer(options)
