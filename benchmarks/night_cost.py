"""What a night costs when 1% of the users changed, against one on which all did.

python benchmarks/night_cost.py [--users 1000]
"""

import argparse
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from crowd import EVENTS_PER_USER, SESSIONS, fill, make_originals
from production import START, say, session

from lorewell import Lorewell

NIGHT = START + timedelta(days=SESSIONS + 5)


def night_after(well: Lorewell, changed: list[str], number: int) -> tuple[float, float]:
    """CPU seconds and seconds on the clock. Each user who changes says one more thing."""
    well.ingest(session(user, number)[0] for user in changed)
    began = time.process_time(), time.perf_counter()
    report = well.nightly(NIGHT)
    assert (report.users, report.held) == (len(changed), ())
    return time.process_time() - began[0], time.perf_counter() - began[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1000)
    count = parser.parse_args().users
    with tempfile.TemporaryDirectory() as scratch:
        # This night pays for the start-up: the imports and the models.
        make_originals(Path(scratch) / "originals")
        users = fill(Path(scratch) / "store", Path(scratch) / "originals", count, shards=4)
        with Lorewell(Path(scratch) / "store") as well:
            say("A first night, which gives the copies' memories ids of their own")
            well.ingest(session(user, SESSIONS)[0] for user in users)
            well.nightly(NIGHT, force=True)
            say("Measuring")
            everyone = night_after(well, users, SESSIONS + 1)
            few = night_after(well, users[: count // 100], SESSIONS + 2)
    print(f"{count:,} users with {EVENTS_PER_USER} events each")
    print("| | All changed | 1% changed | Share |\n|---|--:|--:|--:|")
    for name, whole, part in zip(("CPU seconds", "Seconds"), everyone, few, strict=True):
        print(f"| {name} | {whole:.1f} | {part:.2f} | {part / whole:.1%} |")


if __name__ == "__main__":
    main()
