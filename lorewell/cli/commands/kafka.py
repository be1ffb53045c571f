"""Commands for Kafka: `publish` and `consume`."""

import signal
import threading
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
    column_mapping,
    log_to_terminal,
    open_store,
)

commands = typer.Typer()


@commands.command()
def publish(
    files: Files,
    user: FileUser = None,
    member: Member = None,
    column: Columns = None,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Send events or exports to Kafka, with their secrets masked."""
    from lorewell.cli.views import operating, show
    from lorewell.publisher import Publisher, PublishReport
    from lorewell.settings import read_settings

    order, columns = read_settings(date_order=date_order).date_order, column_mapping(column)
    with Publisher() as publisher:
        send = partial(
            publisher.publish_file, date_order=order, user_id=user, member=member, columns=columns
        )
        report = sum(map(send, files), PublishReport())
    show(report, operating.published, as_json)
    raise typer.Exit(bool(report.failed or (report.refused and not report.delivered)))


@commands.command()
def consume(
    once: Annotated[bool, typer.Option("--once", help="Drain the topic, then exit.")] = False,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Move events from Kafka into the store, until stopped."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    from lorewell.cli import views
    from lorewell.infra.kafka.settings import read_kafka_settings
    from lorewell.settings import read_settings
    from lorewell.tasks.ingest import consume

    log_to_terminal()
    kafka, order = read_kafka_settings(), read_settings(date_order=date_order).date_order
    with open_store() as well:
        move = consume.drain if once else consume.consume
        report = move(kafka, well.ingest_rows, stop, offsets=well.advance_offsets, date_order=order)
    views.show(report, views.ingest, as_json)
    raise typer.Exit(bool(report.lost))
