"""Recall's latency over HTTP while ingest and the nightly flow run flat out, against idle.

    python benchmarks/under_load.py [--rounds 10]

The load is paused and resumed in turns, so that other work on the machine affects both alike.
"""

import argparse
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import httpx2
import numpy as np
import psutil
from crowd import SESSIONS, fill, make_originals
from production import QUESTIONS, own_variables, prefect_at, say, server_at, traffic

from lorewell import Lorewell
from lorewell.infra.processes import Child
from lorewell.infra.store.server_address import local_key

USERS = 200
ASKERS = 30
RECALLS_A_ROUND = 100
NIGHTS = "from lorewell.flows.pipeline import nightly_flow\nwhile True: nightly_flow()"
_PAUSE_SECONDS = 0.02


def keep_ingesting(url: str, key: str, users: list[str]) -> None:
    """Ingests without pause, like a consumer with a backlog, also for the users who recall."""
    with Lorewell(url, api_key=key) as well:
        for number in count(SESSIONS):
            for at in range(0, len(users), 5):
                well.ingest(traffic(users[at : at + 5], range(number, number + 1)))


def latencies(well: Lorewell, users: list[str], chance: random.Random) -> list[float]:
    found = []
    for _ in range(RECALLS_A_ROUND):
        time.sleep(chance.uniform(0, 2 * _PAUSE_SECONDS))
        began = time.perf_counter()
        well.recall(chance.choice(QUESTIONS), user_id=chance.choice(users))
        found.append(1000 * (time.perf_counter() - began))
    return found


def requests(url: str, key: str, route: str) -> int:
    counted = f'lorewell_requests_total{{route="{route}",status="200"}} '
    headers = {"Authorization": f"Bearer {key}"}
    text = httpx2.get(f"{url}/metrics", headers=headers, trust_env=False).text
    return int(float(text.partition(counted)[2].partition("\n")[0] or 0))


def measure(folder: Path, users: list[str], rounds: int) -> None:
    with ExitStack() as stack:
        api = stack.enter_context(prefect_at(folder))
        url, _ = stack.enter_context(server_at(folder / "store"))
        key = local_key(folder / "store")
        well = stack.enter_context(Lorewell(url, api_key=key))
        # A first, small night takes the flow through its start-up.
        well.ingest(traffic(users[:1], range(SESSIONS, SESSIONS + 1)))
        askers, chance = users[:: len(users) // ASKERS], random.Random(0)
        for user in askers:
            well.recall("warming up", user_id=user)

        variables = own_variables(folder) | {"PREFECT_API_URL": api, "LOREWELL_URL": url}
        variables |= {"LOREWELL_HOME": str(folder / "worker"), "LOREWELL_API_KEY": key}
        flow = stack.enter_context(Child("flow", [sys.executable, "-c", NIGHTS], variables, folder))
        stack.callback(flow.kill)
        flow.wait_until(lambda: requests(url, key, "/internal/user/apply"))
        writer = multiprocessing.get_context("spawn").Process(
            target=keep_ingesting, args=(url, key, users)
        )
        writer.start()
        stack.callback(writer.kill)
        before = well.status().events
        flow.wait_until(lambda: well.status().events > before)

        say("Measuring")
        before = well.status().events
        idle, busy = [], []
        for _ in range(rounds):
            for sent, found in ((signal.SIGCONT, busy), (signal.SIGSTOP, idle)):
                for pid in (flow.pid, writer.pid):
                    psutil.Process(pid).send_signal(sent)
                time.sleep(2 if found is idle else 0.2)  # The write in flight has to end.
                found += latencies(well, askers, chance)
        assert flow.running
        print(f"{len(busy):,} recalls each way. Meanwhile {well.status().events - before:,} events")
        worked_on = requests(url, key, "/internal/user/ledger")
        print(f"came in, and the flow worked on {worked_on} users.")
    print("| ms | Idle | Under load | Ratio |\n|---|--:|--:|--:|")
    for share in (50, 95, 99):
        calm, loaded = np.percentile(idle, share), np.percentile(busy, share)
        print(f"| p{share} | {calm:.1f} | {loaded:.1f} | {loaded / calm:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        make_originals((folder := Path(scratch)) / "originals")
        measure(folder, fill(folder / "store", folder / "originals", USERS, shards=4), rounds)


if __name__ == "__main__":
    main()
