"""The `shards` commands, which list shards and move them between servers."""

from typing import TYPE_CHECKING, Annotated

import typer

from lorewell.cli.options import AsJson

if TYPE_CHECKING:
    from lorewell.client import Lorewell

commands = typer.Typer()
shards = typer.Typer(help="See and change which server holds which shard.", no_args_is_help=True)
commands.add_typer(shards, name="shards")


@shards.command("list")
def list_shards(as_json: AsJson = False) -> None:
    """List the shards that each server holds."""
    from lorewell.cli import views
    from lorewell.cli.views import operating as operating_views
    from lorewell.http.backend.shard_moves import survey

    with _remote_client() as well:
        views.show(survey(well.cluster), operating_views.holdings, as_json)


@shards.command()
def move(
    numbers: Annotated[list[int], typer.Argument(metavar="SHARD...")],
    to: Annotated[str, typer.Option(metavar="URL", help="A server started with --join.")],
) -> None:
    """Move shards to another server, one at a time. If it is cut short, run it again."""
    from lorewell.http.backend.shard_moves import move_shard

    with _remote_client() as well:
        for number in numbers:
            size = move_shard(well.cluster, number, to)
            typer.echo(f"Shard {number} is at {to}; {size / 2**20:,.1f} MiB copied.")


def _remote_client() -> "Lorewell":
    from lorewell.discovery import running_server
    from lorewell.schemas.errors import LorewellError

    if well := running_server():
        return well
    raise LorewellError("No server is running. Start `lorewell serve`, or set LOREWELL_URL.")
