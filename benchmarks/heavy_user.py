"""How long other users' writes take while one user's huge event is stored, against their usual.

    PYTHONPATH=tests python benchmarks/heavy_user.py [--rounds 3] [--chars 1000000]

The heavy user also sends further turns meanwhile. Calm and heavy spells alternate, so that other
work on the machine affects both alike. A write is timed until it can be recalled.
"""

import argparse
import random
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
from production import TURNS, say, server_at

from lorewell import Lorewell, connect
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.publisher import Publisher
from lorewell.tasks.ingest.consume import consume

from support.kafka_launcher import Broker

CALM_WRITES = 40
FURTHER_TURNS = 4
_PAUSE_SECONDS = 0.05

Write = Callable[[str, str], None]
"""Sends a user's text, and returns once it is stored."""


def huge_text(chars: int, chance: random.Random) -> str:
    """Turns in a new order each time, so that no passage has been encoded before."""
    turns = (turn["content"] for turn in chance.choices(TURNS, k=chars // 10))
    return " ".join(turns)[:chars]


def others_writes(write: Write, chance: random.Random) -> Iterator[float]:
    """Each is a new user's, so that all cost the same. Yields their times in ms."""
    while True:
        time.sleep(chance.uniform(0, 2 * _PAUSE_SECONDS))
        began = time.perf_counter()
        write(uuid.uuid4().hex, chance.choice(TURNS)["content"])
        yield 1000 * (time.perf_counter() - began)


def measure(way: str, write: Write, rounds: int, chars: int) -> list[str]:
    chance, calm, busy = random.Random(way), [], []
    times = others_writes(write, chance)
    next(times)  # Loads the extractor.
    for number in range(rounds):
        calm += islice(times, CALM_WRITES)
        user, text = f"{way} {number}", huge_text(chars, chance)
        with ThreadPoolExecutor(1 + FURTHER_TURNS) as pool:
            began, huge = time.perf_counter(), pool.submit(write, user, text)
            further = []
            while not huge.done():
                busy.append(next(times))
                if len(further) < FURTHER_TURNS:
                    further.append(pool.submit(write, user, f"Note {len(further)}."))
            say(f"{way}: the huge event took {time.perf_counter() - began:.0f} s")
            for call in (huge, *further):
                call.result()
    rows = []
    for share in (50, 95, 100):
        usual, loaded = np.percentile(calm, share), np.percentile(busy, share)
        name = f"{way}, " + (f"p{share}" if share < 100 else f"the longest of {len(busy):,}")
        rows.append(f"| {name} | {usual:.0f} | {loaded:.0f} | {loaded / usual:.2f} |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chars", type=int, default=1_000_000)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder / "kafka"))
        stack.enter_context(server_at(folder / "store"))
        well: Lorewell = stack.enter_context(connect(folder / "store", timeout=3_600))
        publisher = stack.enter_context(Publisher(broker.address))
        stored, stop = {}, threading.Event()

        def sink(rows):
            report = well.ingest_rows(rows)
            for row in rows:
                stored.pop(row.data["event_id"]).set()
            return report

        def by_http(user: str, text: str) -> None:
            well.ingest([{"user_id": user, "content": text}])

        def by_kafka(user: str, text: str) -> None:
            done = stored[event_id := uuid.uuid4().hex] = threading.Event()
            publisher.publish({"event_id": event_id, "user_id": user, "content": text})
            done.wait()

        rows = measure("HTTP", by_http, options.rounds, options.chars)
        kafka = KafkaSettings(bootstrap_servers=broker.address)
        stack.enter_context(ThreadPoolExecutor(1)).submit(consume, kafka, sink, stop)
        stack.callback(stop.set)
        rows += measure("Kafka", by_kafka, options.rounds, options.chars)
    print("| ms | Usual | Beside a huge event | Ratio |\n|---|--:|--:|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
