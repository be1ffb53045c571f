"""Helpers for the production benchmarks: traffic, server processes, and their CPU and RAM use."""

import json
import os
import random
import secrets
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from lorewell.cli import stack
from lorewell.infra.processes import Child
from lorewell.infra.store import server_address

DATA = Path(__file__).parent / "data" / "everyday"
START = datetime(2026, 1, 5, 9, tzinfo=UTC)
SESSION_TURNS = 10
PREFECT_LOGIN = f"lorewell:{secrets.token_urlsafe()}"


def _column(name: str, field: str) -> list[dict]:
    rows = map(json.loads, (DATA / name).read_text("utf-8").splitlines())
    return [row for row in rows if row.get(field)]


TURNS = _column("events.jsonl", "content")
QUESTIONS = [row["question"] for row in _column("questions.jsonl", "question")]


def session(user: str, number: int) -> list[dict]:
    """Ten consecutive turns of the everyday set, on a day of their own. The same at every call."""
    first = random.Random(f"{user} {number}").randrange(len(TURNS) - SESSION_TURNS)
    return [
        {
            "event_id": f"s{number}-{at}",
            "user_id": user,
            "session_id": f"s{number}",
            "role": turn.get("role", "user"),
            "content": turn["content"],
            "occurred_at": (START + timedelta(days=number, minutes=at)).isoformat(),
        }
        for at, turn in enumerate(TURNS[first : first + SESSION_TURNS])
    ]


def traffic(users: Sequence[str], sessions: range) -> list[dict]:
    return [event for number in sessions for user in users for event in session(user, number)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def own_variables(folder: Path) -> dict[str, str]:
    """The environment, less anything that could point at a real store or server."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("LOREWELL_", "PREFECT_"))}
    return kept | {
        "PREFECT_HOME": str(folder / "prefect"),
        "PREFECT_API_AUTH_STRING": PREFECT_LOGIN,
    }


@contextmanager
def server_at(home: Path, **variables: str) -> Iterator[tuple[str, psutil.Process]]:
    variables = own_variables(home) | {"LOREWELL_HOME": str(home), **variables}
    command = [*stack.LOREWELL, "serve", "--port", "0"]
    with Child("server", command, variables, home / "logs") as server:
        server.wait_until(lambda: server_address.read(home))
        yield server_address.read(home)[0], psutil.Process(server.pid)


@contextmanager
def prefect_at(folder: Path) -> Iterator[str]:
    """Starts a private Prefect server, and yields its API's URL."""
    ours = stack.prefect_server_variables(port := free_port(), PREFECT_LOGIN)
    variables = own_variables(folder) | stack.NO_TELEMETRY | ours
    with Child("prefect", stack.prefect_server(port), variables, folder / "logs") as server:
        server.wait_until(lambda: stack.answers(f"{ours['PREFECT_API_URL']}/health"))
        yield ours["PREFECT_API_URL"]


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def peak_megabytes(process: psutil.Process) -> float:
    """The peak resident memory on Linux, and the current size elsewhere."""
    if sys.platform != "linux":
        return process.memory_info().rss / 1e6
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", flush=True)
