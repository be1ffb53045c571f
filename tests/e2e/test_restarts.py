"""Stopping or killing `lorewell up` in mid-night leaves nothing behind that stops a later night."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import faults
import httpx2
import psutil
import pytest

from lorewell import Lorewell, StoreInUseError
from lorewell.cli.stack import LOREWELL, NO_TELEMETRY
from lorewell.infra.family import family
from lorewell.infra.processes import Child, is_alive

from support.broker import wait_until
from support.servers import free_port
from support.talk import said

PATIENCE = 600
LOGIN = ("lorewell", "FAKE-password")
# A night stays at its check for as long as the file `hold` is there.
HOLDING = """
import pathlib, sys, time

def hold(event, arguments):
    if event == "import" and arguments[0] == "great_expectations":
        while (folder / "hold").exists():
            (folder / "held").touch()
            time.sleep(0.2)

folder = pathlib.Path(__file__).parent
sys.addaudithook(hold)
"""


class Up(Child):
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        (folder / "sitecustomize.py").write_text(HOLDING)
        variables = os.environ | NO_TELEMETRY | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
        variables |= {
            "PREFECT_SERVER_API_AUTH_STRING": ":".join(LOGIN),
            "LOREWELL_HOME": str(folder / "store"),
            "PREFECT_HOME": str(folder / "prefect"),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")])),
        }
        options = ["--port", "0", "--prefect-port", str(port), "--cron", "* * * * *"]
        super().__init__("up", [*LOREWELL, "up", *options], variables, folder)
        self.prefect = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/api",
            auth=LOGIN,
            transport=faults.Patient(),
            trust_env=False,
            timeout=120,
        )

    def start(self):
        self.log.unlink(missing_ok=True)
        (self.folder / "held").unlink(missing_ok=True)
        super().start()
        self.wait_until(lambda: "Ready" in self.log.read_text(), PATIENCE)

    def end_by(self, number):
        """Signals `up` alone, and waits until all that it had started is gone too."""
        started = psutil.Process(self.pid).children(recursive=True)
        os.kill(self.pid, number)
        wait_until(lambda: not self.running and not any(map(is_alive, started)), 120)

    def held_night(self):
        self.wait_until((self.folder / "held").exists, PATIENCE)
        running = {"flow_runs": {"state": {"type": {"any_": ["RUNNING"]}}}}
        [run] = self.prefect.post("/flow_runs/filter", json=running).json()
        return run["id"]

    def state_of(self, run):
        return self.prefect.get(f"/flow_runs/{run}").json()["state"]


@pytest.fixture
def up(tmp_path):
    with Lorewell(tmp_path / "store", shards=1) as well:
        well.ingest([said("2026-03-02", "I live in Porto.")])
    (tmp_path / "hold").touch()
    with Up(tmp_path) as started, started.prefect:
        try:
            yield started
        finally:
            (tmp_path / "hold").unlink(missing_ok=True)


@pytest.mark.prefect
def test_night_that_a_stop_or_a_kill_cuts_short_is_taken_up_at_the_next_start(up):
    for number in (signal.SIGTERM, signal.SIGKILL):
        night = up.held_night()
        up.end_by(number)
        up.start()
        assert up.state_of(night)["type"] != "CRASHED"
    up.held_night()
    (up.folder / "hold").unlink()
    completed = {"flow_runs": {"state": {"type": {"any_": ["COMPLETED"]}}}}
    wait_until(lambda: up.prefect.post("/flow_runs/count", json=completed).json(), PATIENCE)


@pytest.mark.prefect
def test_run_whose_heartbeats_stop_is_marked_as_crashed_and_frees_its_slot(up):
    [automation] = up.prefect.post("/automations/filter").json()
    # Far less than lies between two heartbeats, so that a run which is held counts as silent.
    hasty = {name: automation[name] for name in ("name", "actions")}
    hasty["trigger"] = automation["trigger"] | {"within": 20}
    up.prefect.put(f"/automations/{automation['id']}", json=hasty).raise_for_status()

    def runs(state):
        wanted = {"flow_runs": {"state": {"type": {"any_": [state]}}}}
        return up.prefect.post("/flow_runs/filter", json=wanted).json()

    wait_until(lambda: runs("CRASHED"), PATIENCE)
    assert runs("CRASHED")[0]["state"]["message"] == "Its heartbeats stopped."
    wait_until(lambda: runs("RUNNING"), PATIENCE)


PARENT = """
import pathlib, subprocess, sys
from lorewell.infra.family import family

with family(pathlib.Path(sys.argv[1])) as note:
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    note()
    print(child.pid, flush=True)
    input()
"""


def test_next_start_ends_what_is_left_if_the_watchdog_was_killed_too(home):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        parent = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", PARENT, home], **pipes)
        )
        child = psutil.Process(int(parent.stdout.readline()))
        with pytest.raises(StoreInUseError, match="already running"), family(home):
            pass
        [watchdog] = set(psutil.Process(parent.pid).children()) - {child}
        watchdog.kill()
        parent.kill()
        parent.wait()
        assert is_alive(child)

        stranger = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(stranger.kill)
        (home / "up-1.pids").write_text(f"[[{stranger.pid}, 1.0]]")  # Its pid, before a reboot.
        with family(home):
            assert (is_alive(child), stranger.poll()) == (False, None)
    assert not list(home.glob("*.pids"))
