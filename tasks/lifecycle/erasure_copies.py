"""The copies of tombstones that are kept off the store's disk: in Kafka, and in receipts."""

import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.schemas.lifecycle.records import Receipt
from lorewell.tasks.services import Services

log = logging.getLogger("lorewell")


def copy_to_kafka(services: Services) -> None:
    """Sends the tombstones that Kafka lacks. None is ever removed, so a count tells which."""
    if (kafka := services.erasure_log) is None:
        return
    store, reading = services.store, f"tombstones copied to {kafka.name}"
    copied = store.readings.get(reading)
    # The topic is made even with nothing to send, so that a restore can tell "none" from "unknown".
    if store.tombstones_after(copied) or not kafka.is_created:
        if kafka.create():
            store.readings.put(reading, copied := 0)
        if waiting := store.tombstones_after(copied):
            kafka.append(store.shards.holdings.deployment, waiting)
            store.readings.put(reading, copied + len(waiting))


def try_copy_to_kafka(services: Services) -> bool:
    """An outage must not fail an erasure. The server, or the next night, sends what is left."""
    try:
        copy_to_kafka(services)
    except LorewellError as error:
        log.warning("Erasures are not copied to Kafka yet. %s", error)
        return False
    return True


def read_receipts(given: Iterable[Receipt | Path]) -> Iterator[Receipt]:
    """A path is a file of receipts as JSON, one after another, or a folder of such files."""
    for each in given:
        if isinstance(each, Receipt):
            yield each
        elif each.is_dir():
            yield from read_receipts(sorted(each.glob("[!.]*")))
        else:
            yield from _receipts_in(each)


def _receipts_in(path: Path) -> Iterator[Receipt]:
    decoder = json.JSONDecoder()
    try:
        rest = path.read_text("utf-8-sig")
        while rest := rest.lstrip():
            fields, end = decoder.raw_decode(rest)
            yield Receipt.model_validate(fields)
            rest = rest[end:]
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        raise InvalidInputError(
            f"{path} does not hold receipts, as `lorewell erase --json` prints them."
        ) from None
