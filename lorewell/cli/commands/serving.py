"""Commands that run the services: `serve`, `console`, `deploy` and `up`."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from lorewell.cli.options import log_to_terminal

commands = typer.Typer()

Port = Annotated[int | None, typer.Option(help="The server's port; 0 picks a free one.")]
Cron = Annotated[str, typer.Option(help="When the nightly flow runs.")]
FlywheelCron = Annotated[str, typer.Option(help="When the flywheel runs; best after --cron.")]
Zone = Annotated[str, typer.Option(help="The time zone of both schedules.")]

_FLYWHEEL_CRON = "0 4 * * *"
_NIGHTLY_CRON = "0 3 * * *"


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Where to listen.")] = None,
    port: Port = None,
    join: Annotated[
        str | None, typer.Option(metavar="URL", help="Join the cluster of the server at this URL.")
    ] = None,
) -> None:
    """Run the server: the store's HTTP API and its console."""
    _interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from lorewell.cli.sign_in import console_address
        from lorewell.server import serving
        from lorewell.settings import read_settings

        log_to_terminal()
        settings = read_settings(host=host, port=port)

        def announce(url: str) -> None:
            typer.echo(f"Serving at {url}")
            typer.echo(f"The console is at {console_address(settings.home.expanduser())}")

        serving.serve(settings, join=join, announce=announce)


@commands.command()
def console() -> None:
    """Print a link that signs in to the console, as the operator of this folder's server."""
    from lorewell.cli.sign_in import sign_in_link
    from lorewell.settings import read_settings

    typer.echo(sign_in_link(read_settings().home.expanduser()))


@commands.command()
def deploy(
    pool: Annotated[str, typer.Option(help="The work pool; made if it is missing.")] = "lorewell",
    cron: Cron = _NIGHTLY_CRON,
    flywheel_cron: FlywheelCron = _FLYWHEEL_CRON,
    timezone: Zone = "UTC",
    drain_every: Annotated[
        int,
        typer.Option(
            min=0, metavar="SECONDS", help="How often to drain Kafka; 0 if `lorewell consume` runs."
        ),
    ] = 300,
    restarting: Annotated[
        str | None,
        typer.Option(
            metavar="WORKER", help="A worker that has stopped, so that its runs are dead."
        ),
    ] = None,
) -> None:
    """Register the flows with the Prefect server at PREFECT_API_URL."""
    from lorewell.flows.deploy import deploy

    for name in deploy(pool, cron, timezone, drain_every, flywheel_cron, restarting):
        typer.echo(f"Deployed {name}")
    typer.echo(f"To run them: prefect worker start --pool {pool}")


@commands.command()
def up(
    port: Port = None,
    prefect_port: Annotated[int, typer.Option(min=1, max=65_535)] = 4200,
    cron: Cron = _NIGHTLY_CRON,
    flywheel_cron: FlywheelCron = _FLYWHEEL_CRON,
    timezone: Zone = "UTC",
) -> None:
    """Run the server, Prefect's server and worker and, if a broker is set, the consumer."""
    _interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from lorewell.cli.stack import run_stack
        from lorewell.settings import read_settings

        schedule = ["--cron", cron, "--flywheel-cron", flywheel_cron, "--timezone", timezone]
        run_stack(read_settings(port=port), prefect_port, schedule, typer.echo)
    typer.echo("Stopped.")


def _interrupt_on_signals() -> None:
    """Makes stop signals raise KeyboardInterrupt, so that `with` blocks close what they opened.

    SIGINT is set too, because a shell's `&` leaves it ignored.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(hang_up := getattr(signal, "SIGHUP", signal.SIGTERM)) == signal.SIG_DFL:
        signal.signal(hang_up, signal.default_int_handler)
