"""Commands for agents: `mcp`, `chat`, and `undo` for the changes that their tools make."""

import getpass
import signal
from contextlib import suppress
from typing import Annotated, Literal

import typer

from lorewell.cli.options import Project, Tenant, log_to_terminal, open_store

commands = typer.Typer()

UserOrLogin = Annotated[
    str,
    typer.Option(
        "--user",
        default_factory=getpass.getuser,
        show_default="your login name",
        help="The user's id. The model cannot name another.",
    ),
]
ReadOnly = Annotated[
    bool, typer.Option("--read-only", help="Leave out the tools that change long-term memory.")
]


@commands.command()
def mcp(
    user: UserOrLogin,
    http: Annotated[
        bool, typer.Option("--http", help="Serve streamable HTTP on loopback. Callers need a key.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65_535, help="With --http; 0 picks a free one.")
    ] = 8421,
    read_only: ReadOnly = False,
    project: Project = None,
    tenant: Tenant = "default",
) -> None:
    """Offer the memory tools to an MCP client. Uses the store's server, or starts one."""
    # Treat SIGTERM as Ctrl-C, so that the store is closed and its address file removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from lorewell.agent import Toolbox, mcp_server
        from lorewell.agent.shared_server import shared_client

        log_to_terminal()
        with shared_client() as well:
            tools = Toolbox(well, user_id=user, read_only=read_only, project=project, tenant=tenant)
            server = mcp_server.build_server(tools)
            if http:
                from lorewell.agent.mcp_http import key_check, serve_http

                check = key_check(well, user, tenant, read_only=read_only)
                serve_http(server, port, check, _announce)
            else:
                mcp_server.serve_stdio(server)


@commands.command()
def chat(
    user: UserOrLogin,
    calls: Annotated[
        Literal["auto", "native", "tags"], typer.Option(help="How the model calls tools.")
    ] = "auto",
    budget: Annotated[int, typer.Option(help="How many tokens a request may have.")] = 8_000,
    max_steps: Annotated[int, typer.Option(help="How many requests a turn may take.")] = 6,
    max_tokens: Annotated[int, typer.Option(help="How many tokens a reply may have.")] = 1_024,
    thoughts: Annotated[bool, typer.Option("--thoughts", help="Show its thinking.")] = False,
    read_only: ReadOnly = False,
    project: Project = None,
    tenant: Tenant = "default",
) -> None:
    """Talk to the model at LOREWELL_LLM_URL, with memory and its tools."""
    from lorewell.agent import Agent
    from lorewell.agent.shared_server import shared_client
    from lorewell.agent.terminal import converse

    with (
        shared_client() as well,
        Agent(
            well,
            user_id=user,
            calls=calls,
            budget=budget,
            max_steps=max_steps,
            max_tokens=max_tokens,
            read_only=read_only,
            project=project,
            tenant=tenant,
        ) as agent,
    ):
        converse(agent, show_thoughts=thoughts)


@commands.command()
def undo(change_id: str, user: UserOrLogin, tenant: Tenant = "default") -> None:
    """Take back a change to a user's memory, by the id that a tool gave."""
    with open_store() as well:
        changes = well.undo(change_id, user_id=user, tenant=tenant)
    for change in changes:
        typer.echo(f"{change.memory_id} {change.action}, in change {change.id}.")
    if not changes:
        typer.echo("It was undone already.")


def _announce(url: str) -> None:
    typer.echo(
        f"Serving at {url}\nSend a key as `Authorization: Bearer KEY`. To make one: "
        "lorewell keys create --role read --role publish --user USER"
    )
