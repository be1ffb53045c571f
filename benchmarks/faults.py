"""Kills the consumer, the server and the worker at random while events flow through Kafka.

    PYTHONPATH=tests python benchmarks/faults.py [--events 20000] [--kills 30]

The broker, which tests/support starts, is killed once too. At the end the store must equal an
undisturbed, embedded run's.
"""

import argparse
import json
import random
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

import httpx2
import psutil
from production import SESSION_TURNS, START, free_port, own_variables, prefect_at, say, traffic

from lorewell import Lorewell, TransientError
from lorewell.cli.stack import LOREWELL, NO_TELEMETRY, PREFECT
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.infra.processes import Child
from lorewell.publisher import Publisher
from lorewell.tasks.ingest.consume import lag

from support.kafka_launcher import Broker

SESSIONS = 10
NIGHT = START + timedelta(days=SESSIONS)
VICTIMS = ("consumer", "server", "worker")
_PATIENCE_SECONDS = 900


class Patient(httpx2.HTTPTransport):
    """Retries on 503, as Prefect's own client does. Prefect sends it while SQLite is busy."""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        for _ in range(30):
            if (response := super().handle_request(request)).status_code != 503:
                break
            response.read()
            time.sleep(1)
        return response


class Deployment:
    def __init__(self, stack: ExitStack, folder: Path, broker: Broker, prefect_url: str) -> None:
        name, port = f"faults-{uuid.uuid4().hex[:8]}", free_port()
        self.kafka = KafkaSettings(bootstrap_servers=broker.address, topic=name, group=name)
        self.url = f"http://127.0.0.1:{port}"
        variables = own_variables(folder) | NO_TELEMETRY
        variables |= {
            "LOREWELL_HOME": str(folder / "store"),
            "LOREWELL_URL": self.url,
            "LOREWELL_KAFKA_BOOTSTRAP_SERVERS": broker.address,
            "LOREWELL_KAFKA_TOPIC": name,
            "LOREWELL_KAFKA_GROUP": name,
            "LOREWELL_KAFKA_SESSION_TIMEOUT": "3",
            "LOREWELL_KAFKA_BATCH_SIZE": "100",
            "PREFECT_API_URL": prefect_url,
            "PREFECT_WORKER_QUERY_SECONDS": "1",
        }

        def start(role: str, *command: str) -> Child:
            return stack.enter_context(Child(role, command, variables, folder / "logs"))

        # A schedule that almost never fires, as this script starts the nightly runs itself.
        schedule = ("--drain-every", "0", "--cron", "0 3 29 2 *")
        start("deploy", *LOREWELL, "deploy", "--pool", name, *schedule).finish()
        self.children = {
            "server": start("server", *LOREWELL, "serve", "--port", str(port)),
            "consumer": start("consumer", *LOREWELL, "consume"),
            "worker": start("worker", *PREFECT, "worker", "start", "--pool", name),
        }
        self.well = stack.enter_context(Lorewell(self.url))
        self.prefect = stack.enter_context(
            httpx2.Client(transport=Patient(), base_url=prefect_url, trust_env=False, timeout=120)
        )
        self.night: str | None = None

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Waits, and fails if a process exits by itself: each must survive the others' kills."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for child in self.children.values():
                if not child.running:
                    raise child.failure("ended by itself")
            with suppress(TransientError):
                if condition():
                    return
            time.sleep(0.1)
        raise TimeoutError("The deployment is stuck.")

    def kill(self, victim: str) -> None:
        child = self.children[victim]
        offspring = psutil.Process(child.pid).children(recursive=True)
        child.kill()
        for process in offspring:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if victim == "worker":
            # Frees the deployment's slot now, where Prefect would take five minutes.
            crashed = {"state": {"type": "CRASHED"}, "force": True}
            self.prefect.post(f"/flow_runs/{self.night}/set_state", json=crashed).raise_for_status()
        child.start()

    def ask_for_night(self) -> None:
        deployment = self.prefect.get("/deployments/name/lorewell-nightly/nightly").json()["id"]
        run = {"parameters": {"now": NIGHT.isoformat()}}
        created = self.prefect.post(f"/deployments/{deployment}/create_flow_run", json=run)
        self.night = created.json()["id"]

    def night_state(self) -> str:
        return self.prefect.get(f"/flow_runs/{self.night}").json()["state_type"]

    def night_is_over(self) -> bool:
        return not self.night or self.night_state() not in ("SCHEDULED", "PENDING", "RUNNING")

    def night_is_working(self) -> bool:
        if self.night_is_over():
            self.ask_for_night()
        tasks = {"flow_runs": {"id": {"any_": [self.night]}}}
        return self.prefect.post("/task_runs/count", json=tasks).json() > 0


def disturbed(
    deployment: Deployment, broker: Broker, events: list[dict], kills: int, seed: int
) -> Counter[str]:
    """Publishes the events in batches, and kills one process while each batch is ingested."""
    chance, well = random.Random(seed), deployment.well
    victims = chance.sample([VICTIMS[at % 3] for at in range(kills)], kills)
    victims.insert(kills // 2, "broker")
    share, tally = -(-len(events) // len(victims)), Counter(victims)
    for number, victim in enumerate(victims):
        if victim == "worker":
            deployment.wait_until(deployment.night_is_working)
        batch = events[number * share : (number + 1) * share]
        with Publisher(broker.address, topic=deployment.kafka.topic) as publisher:
            report = publisher.publish_all(batch)
        assert report.delivered == len(batch), report
        if victim != "worker":
            goal = number * share + chance.randrange(1, max(2, len(batch) // 2))
            deployment.wait_until(lambda goal=goal: well.status().events >= goal)
        if victim == "broker":
            broker.kill()
            broker.start()
        else:
            deployment.kill(victim)
        say(f"Killed the {victim}, with {number * share + len(batch):,} events published")
    deployment.wait_until(lambda: lag(deployment.kafka) == 0 and deployment.night_is_over())
    deployment.ask_for_night()
    deployment.wait_until(deployment.night_is_over)
    assert deployment.night_state() == "COMPLETED"
    return tally


def state_of(well: Lorewell) -> dict[str, dict[str, list[str]]]:
    """Every event, claim and memory. Not the change log, which depends on the order of work."""
    _, *users = map(json.loads, well.export_lines())
    return {
        user["scope"]["user_id"]: {
            table: sorted(json.dumps(row, sort_keys=True) for row in user[table])
            for table in ("events", "claims", "memories", "jobs", "dead_letters")
        }
        for user in users
    }


def run(
    folder: Path, broker: Broker, prefect_url: str, events: int, kills: int, seed: int = 0
) -> dict[str, object]:
    users = [f"user-{number}" for number in range(events // (SESSIONS * SESSION_TURNS))]
    sent = traffic(users, range(SESSIONS))
    with ExitStack() as stack:
        deployment = Deployment(stack, folder, broker, prefect_url)
        killed = disturbed(deployment, broker, sent, kills, seed)
        found, status = state_of(deployment.well), deployment.well.status()
    say("Doing the undisturbed run")
    with Lorewell(folder / "undisturbed") as well:
        well.ingest(sent)
        well.nightly(NIGHT)
        expected = state_of(well)
    stored = Counter(
        (user, json.loads(row)["event_id"]) for user in found for row in found[user]["events"]
    )
    return {
        "acknowledged": len(sent),
        "killed": dict(killed),
        "lost": sum((event["user_id"], event["event_id"]) not in stored for event in sent),
        "doubled": stored.total() - len(stored),
        "dead letters": status.dead_letters,
        "users who differ": sum(found.get(user) != expected[user] for user in expected),
        "memories": status.memories,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the stores and logs in")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder / "kafka"))
        prefect_url = stack.enter_context(prefect_at(folder))
        outcome = run(folder, broker, prefect_url, options.events, options.kills, options.seed)
    print(json.dumps(outcome, indent=2))
    raise SystemExit(any(outcome[fault] for fault in ("lost", "doubled", "users who differ")))


if __name__ == "__main__":
    main()
