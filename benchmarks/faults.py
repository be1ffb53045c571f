"""Kills the consumer, the server and the worker at random while events flow through Kafka.

    PYTHONPATH=tests python benchmarks/faults.py [--events 20000] [--kills 30] [--huge 1000000]

The broker, which tests/support starts, is killed once too, and so is Prefect's server, in
mid-night. One user pastes a huge text. After a backup another is erased, and later the server's
disk is lost and the backup restored. At the end the store must equal an undisturbed, embedded
run's that never heard of the erased user.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

import httpx2
from production import SESSION_TURNS, START, TURNS, free_port, own_variables, say, session, traffic

from lorewell import Lorewell, TransientError
from lorewell.cli.stack import (
    LEASES_ON_DISK,
    LOREWELL,
    NO_TELEMETRY,
    PREFECT,
    WORKER,
    answers,
    prefect_server,
    prefect_server_variables,
)
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.infra.processes import Child
from lorewell.infra.store import server_address
from lorewell.publisher import Publisher
from lorewell.tasks.ingest.consume import lag

from support.kafka_launcher import Broker

SESSIONS = 10
NIGHT = START + timedelta(days=SESSIONS)
VICTIMS = ("consumer", "server", "worker")
NIGHT_VICTIMS = ("worker", "prefect")
ERASED = "erased"
FAULTS = ("lost", "doubled", "brought back", "users who differ")
_PATIENCE_SECONDS = 900
# Each starts three processes that import Prefect, which takes most of a run's time.
_MAX_WORKER_KILLS = 10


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
    def __init__(self, stack: ExitStack, folder: Path, broker: Broker) -> None:
        name, port = f"faults-{uuid.uuid4().hex[:8]}", free_port()
        self.kafka = KafkaSettings(bootstrap_servers=broker.address, topic=name, group=name)
        self.url = f"http://127.0.0.1:{port}"
        self.home, self.backup = folder / "store", folder / "backup"
        variables = own_variables(folder) | NO_TELEMETRY | LEASES_ON_DISK
        variables |= prefect_server_variables(
            prefect_port := free_port(), variables["PREFECT_API_AUTH_STRING"]
        )
        prefect_url = variables["PREFECT_API_URL"]
        variables |= {
            "LOREWELL_HOME": str(self.home),
            "LOREWELL_URL": self.url,
            "LOREWELL_KAFKA_BOOTSTRAP_SERVERS": broker.address,
            "LOREWELL_KAFKA_TOPIC": name,
            "LOREWELL_KAFKA_GROUP": name,
            "LOREWELL_KAFKA_SESSION_TIMEOUT": "3",
            "LOREWELL_KAFKA_BATCH_SIZE": "100",
            "PREFECT_WORKER_QUERY_SECONDS": "1",
        }

        def start(role: str, *command: str) -> Child:
            return stack.enter_context(Child(role, command, variables, folder / "logs"))

        self._start, self._prefect_health = start, f"{prefect_url}/health"
        self.children = {"prefect": start("prefect", *prefect_server(prefect_port))}
        self._deploy()
        worker = (*PREFECT, "worker", "start", "--pool", "lorewell", "--name", WORKER)
        self.children |= {
            "server": start("server", *LOREWELL, "serve", "--port", str(port)),
            "consumer": start("consumer", *LOREWELL, "consume"),
            "worker": start("worker", *worker),
        }
        self.children["server"].wait_until(lambda: server_address.read(self.home))
        # The folder's own key is lost with the disk, and this one comes back with the backup.
        with Lorewell(self.url, api_key=server_address.local_key(self.home)) as owner:
            key = owner.create_key("admin", tenant=None).secret
        self.well = stack.enter_context(Lorewell(self.url, api_key=key))
        self.prefect = stack.enter_context(
            httpx2.Client(transport=Patient(), base_url=prefect_url, trust_env=False, timeout=120)
        )
        self.prefect.auth = tuple(variables["PREFECT_API_AUTH_STRING"].split(":", 1))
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
        """Prefect's server takes the worker with it, as when their machine goes down."""
        if victim not in NIGHT_VICTIMS:
            self.children[victim].kill()
            self.children[victim].start()
            return
        self.children["worker"].kill()
        if victim == "prefect":
            self.children["prefect"].kill()
            self.children["prefect"].start()
        self._deploy()
        assert self.night_is_over(), "The night that was cut short still holds its slot."
        self.children["worker"].start()

    def _deploy(self) -> None:
        self.children["prefect"].wait_until(lambda: answers(self._prefect_health))
        # A schedule that almost never fires, as this script starts the nightly runs itself.
        schedule = ("--drain-every", "0", "--cron", "0 3 29 2 *")
        self._start("deploy", *LOREWELL, "deploy", "--restarting", WORKER, *schedule).finish()

    def publish(self, events: list[dict]) -> None:
        with Publisher(self.kafka.bootstrap_servers, topic=self.kafka.topic) as publisher:
            report = publisher.publish_all(events)
        assert report.delivered == len(events), report

    def back_up_and_erase(self) -> None:
        """One of the erased user's sessions is in the backup, and one only in the topic."""

        def store(number: int) -> None:
            self.publish(events := session(ERASED, number))
            last = [events[-1]["event_id"]]
            self.wait_until(lambda: self.well.events(last, user_id=ERASED))

        store(0)
        self.well.backup(self.backup)
        store(1)
        assert self.well.erase(user_id=ERASED).events == 2 * SESSION_TURNS

    def lose_disk(self) -> None:
        """The consumer and the worker run on, and the restore is given no receipt."""
        self.children["server"].kill()
        shutil.rmtree(self.home)
        self._start("restore", *LOREWELL, "restore", str(self.backup)).finish()
        self.children["server"].start()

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
    workers = min(kills // 3, _MAX_WORKER_KILLS)
    victims = [VICTIMS[at % 2] for at in range(kills - workers)] + ["worker"] * workers
    chance.shuffle(victims)
    victims.insert(kills // 2, "broker")
    victims.insert(kills // 3, "prefect")
    victims.insert(len(victims) * 3 // 4, "disk")
    for number, victim in enumerate(victims):
        first, end = (len(events) * at // len(victims) for at in (number, number + 1))
        if number == len(victims) // 4:
            deployment.back_up_and_erase()
        if victim in NIGHT_VICTIMS:
            deployment.wait_until(deployment.night_is_working)
        batch = events[first:end]
        deployment.publish(batch)
        if victim not in NIGHT_VICTIMS:
            goal = first + chance.randrange(1, max(2, len(batch) // 2))
            deployment.wait_until(lambda goal=goal: well.status().events >= goal)
        if victim == "broker":
            broker.kill()
            broker.start()
        elif victim == "disk":
            deployment.lose_disk()
        else:
            deployment.kill(victim)
        say(f"Killed the {victim}, with {end:,} events published")
    # The group's lag alone may be 0 before the consumer has learnt of the restore.
    deployment.wait_until(lambda: lag(deployment.kafka, well.advance_offsets) == 0)
    deployment.wait_until(deployment.night_is_over)
    deployment.ask_for_night()
    deployment.wait_until(deployment.night_is_over)
    assert deployment.night_state() == "COMPLETED"
    return Counter(victims)


def pasted(user: str, chars: int) -> dict:
    """One message of that many characters, in the user's last session."""
    chance = random.Random(chars)
    text = " ".join(chance.choice(TURNS)["content"] for _ in range(chars // 10))
    return session(user, SESSIONS - 1)[0] | {
        "event_id": "huge",
        "role": "user",
        "content": text[:chars],
    }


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
    folder: Path, broker: Broker, events: int, kills: int, huge: int, seed: int = 0
) -> dict[str, object]:
    users = [f"user-{number}" for number in range(events // (SESSIONS * SESSION_TURNS))]
    sent = traffic(users, range(SESSIONS))
    sent.insert(len(sent) // 2, pasted(users[0], huge))
    with ExitStack() as stack:
        deployment = Deployment(stack, folder, broker)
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
        "brought back": len(found.get(ERASED, {}).get("events", ())),
        "dead letters": status.dead_letters,
        "users who differ": sum(found.get(user) != expected[user] for user in expected),
        "memories": status.memories,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--huge", type=int, default=1_000_000, help="one message's characters")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the stores and logs in")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder / "kafka"))
        outcome = run(folder, broker, options.events, options.kills, options.huge, options.seed)
    print(json.dumps(outcome, indent=2))
    raise SystemExit(any(outcome[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
