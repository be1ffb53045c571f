"""What `lorewell up` runs: the server, Prefect's server and worker, and any Kafka consumer."""

import os
import secrets
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import httpx2

from lorewell.cli.sign_in import console_address
from lorewell.infra.family import family
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.infra.processes import Child
from lorewell.infra.store import server_address
from lorewell.infra.store.folder import lock_folder
from lorewell.schemas.errors import LorewellError
from lorewell.settings import Settings

LOREWELL = (sys.executable, "-m", "lorewell.cli")
PREFECT = (sys.executable, "-m", "prefect")
WORKER = "lorewell-up"
# By default they are in RAM, and a run that dies with the server holds its slot for good.
LEASES_ON_DISK = {
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
        "prefect.server.concurrency.lease_storage.filesystem"
    )
}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def run_stack(
    settings: Settings, prefect_port: int, schedule: Sequence[str], say: Callable[[str], None]
) -> None:
    """Runs until Ctrl-C, or until a process ends. `schedule` holds options for `deploy`."""
    home = settings.home.expanduser().absolute()
    kafka = read_kafka_settings()
    variables = {"PREFECT_HOME": str(home / "prefect"), **NO_TELEMETRY, **LEASES_ON_DISK}
    variables |= os.environ
    variables |= {"LOREWELL_HOME": str(home), "LOREWELL_PORT": str(settings.port)}
    serving: list[Child] = []

    with ExitStack() as stack:
        note_processes = stack.enter_context(family(home))
        lock_folder(home).release()
        server_address.remove(home)

        def start(name: str, *command: str) -> Child:
            child = stack.enter_context(Child(name, command, dict(variables), home / "logs"))
            note_processes()
            return child

        say(f"Starting. Logs are in {home / 'logs'}.")
        serving.append(server := start("owner", *LOREWELL, "serve"))
        if "PREFECT_API_URL" not in variables:
            variables |= prefect_server_variables(prefect_port, _prefect_login(home, say))
            serving.append(prefect := start("prefect-server", *prefect_server(prefect_port)))
            prefect.wait_until(lambda: answers(f"{variables['PREFECT_API_URL']}/health"))
        server.wait_until(lambda: server_address.read(home))
        url, key = server_address.read(home) or ("", "")
        # With LOREWELL_URL set, no other process opens the store itself while the server is down.
        variables |= {"LOREWELL_URL": url, "LOREWELL_API_KEY": key}
        if kafka.bootstrap_servers:
            serving.append(start("consumer", *LOREWELL, "consume"))
        options = ("--drain-every", "0", "--restarting", WORKER, *schedule)
        start("deploy", *LOREWELL, "deploy", *options).finish()
        worker = (*PREFECT, "worker", "start", "--pool", "lorewell", "--name", WORKER)
        serving.append(start("worker", *worker))

        say(f"Server   {url}")
        say(f"Console  {console_address(home)}")
        say(f"Prefect  {variables['PREFECT_API_URL'].removesuffix('/api')}")
        if kafka.bootstrap_servers:
            say(f"Kafka    {kafka.bootstrap_servers}, topic {kafka.topic}")
        say("Ready. Ctrl-C stops it all.")
        while all(child.running for child in serving):
            note_processes()
            time.sleep(2)
        raise next(child for child in serving if not child.running).failure("stopped")


def prefect_server(port: int) -> tuple[str, ...]:
    """The command that starts Prefect. A port in use is refused: its server could pass for ours."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise LorewellError(
            f"Port {port} is taken. Choose another --prefect-port, or set PREFECT_API_URL to use "
            "a Prefect server that is running."
        ) from None
    return (*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", str(port))


def prefect_server_variables(port: int, login: str) -> dict[str, str]:
    """By default any local account or web page could have this server run commands."""
    origin = f"http://127.0.0.1:{port}"
    return {
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
    }


def _prefect_login(home: Path, say: Callable[[str], None]) -> str:
    if chosen := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        return chosen
    path = home / "prefect.key"
    say(f"Prefect's login is in {path}.")
    return server_address.kept_secret(path, f"lorewell:{secrets.token_urlsafe(32)}")


def answers(url: str) -> bool:
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.RequestError:
        return False
