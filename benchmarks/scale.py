"""What an event and a recall cost the server as the store grows tenfold.

    python benchmarks/scale.py [--events 100000 1000000]

Both servers run at once and take turns, so that other load on the machine affects both alike.
"""

import argparse
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from crowd import EVENTS_PER_USER, SESSIONS, fill, make_originals
from production import QUESTIONS, cpu_seconds, peak_megabytes, say, server_at, session

from lorewell import Lorewell
from lorewell.infra.store.server_address import local_key

ROUNDS = 10
USERS_A_ROUND = 15


class Subject:
    def __init__(self, stack: ExitStack, home: Path, users: list[str]) -> None:
        self.megabytes = sum(path.stat().st_size for path in home.glob("*.duckdb")) / 1e6
        url, self.process = stack.enter_context(server_at(home))
        self.well = stack.enter_context(Lorewell(url, api_key=local_key(home)))
        self.unvisited = random.Random(0).sample(users, len(users))
        self.seconds, self.counts = Counter(), Counter()

    def round(self) -> None:
        """Every kind of call goes to users whom the server has not met since it started."""
        talkers, others, askers = ([self.next() for _ in range(USERS_A_ROUND)] for _ in range(3))
        sessions = [event for user in talkers for event in session(user, SESSIONS)]
        singles = [event for user in others for event in session(user, SESSIONS)[:1]]
        self.measure("event, in sessions of ten", len(sessions), self.well.ingest, sessions)
        self.measure("event, one a user", len(singles), self.well.ingest, singles)
        self.measure("recall, a user's first", len(askers), self.ask, askers)
        self.measure("recall, later ones", 4 * len(askers), self.ask, 4 * askers)

    def next(self) -> str:
        self.unvisited.append(user := self.unvisited.pop(0))
        return user

    def ask(self, users: list[str]) -> None:
        for at, user in enumerate(users):
            assert self.well.recall(QUESTIONS[at], user_id=user).items

    def measure(self, what: str, count: int, work, given) -> None:
        before = cpu_seconds(self.process)
        work(given)
        self.seconds[what] += cpu_seconds(self.process) - before
        self.counts[what] += count

    def cost(self, what: str) -> float:
        return 1000 * self.seconds[what] / self.counts[what]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--folder", type=Path, help="where the stores are made")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        make_originals(folder / "originals")
        subjects = []
        for events in options.events:
            say(f"Filling a store with {events:,} events")
            home = folder / str(events)
            users = fill(home, folder / "originals", events // EVENTS_PER_USER, options.shards)
            subjects.append(Subject(stack, home, users))
        compare(subjects, options.events)


def compare(subjects: list[Subject], sizes: list[int]) -> None:
    for number in range(ROUNDS + 1):
        for subject in subjects:
            subject.round()
            if number == 0:  # A warm-up round, which loads the extractor and the tables.
                subject.seconds, subject.counts = Counter(), Counter()
    small, large = subjects
    print(f"| | {sizes[0]:,} events | {sizes[1]:,} events | Ratio |\n|---|--:|--:|--:|")
    for what in small.counts:
        one, other = small.cost(what), large.cost(what)
        print(f"| CPU ms per {what} | {one:.1f} | {other:.1f} | {other / one:.2f} |")
    print(f"| Files, MB | {small.megabytes:,.0f} | {large.megabytes:,.0f} | |")
    peaks = " | ".join(f"{peak_megabytes(subject.process):,.0f}" for subject in subjects)
    print(f"| The server's peak RAM, MB | {peaks} | |")


if __name__ == "__main__":
    main()
