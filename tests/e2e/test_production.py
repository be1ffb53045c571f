"""Real processes: Kafka, and under `lorewell up` the consumer, the owner and Prefect's two.

The tests share one stack and run in order: the last ones deploy anew, and stop it.
"""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import faults
import httpx2
import psutil
import pytest

from lorewell import Lorewell
from lorewell.cli.stack import LOREWELL, NO_TELEMETRY, PREFECT
from lorewell.http.backend.shard_moves import move_shard
from lorewell.infra.processes import Child, is_alive
from lorewell.infra.store import server_address
from lorewell.publisher import Publisher

from support.broker import produce, records, settings_for, variables, wait_until
from support.disk import on_disk
from support.feedback import rows, said_in
from support.paths import ROOT
from support.servers import as_owner, free_port, served, share_key
from support.talk import about, at, only, said, state

pytestmark = pytest.mark.prefect

pytest_plugins = ["support.broker"]

PATIENCE = 600
PASSWORD = "FAKE-pw-0000"
# Compression would hide text from a search of the bytes, whether it was erased or not.
UNCOMPRESSED_OWNER = """
import sys
if "serve" in sys.orig_argv:
    import duckdb
    connect = duckdb.connect
    plainly = "SET force_compression = 'uncompressed'"
    duckdb.connect = lambda *arguments, **options: connect(*arguments, **options).execute(plainly)
"""
HISTORY = [
    said("2025-01-10", "I live in Porto.", user_id="ana"),
    said("2025-09-01", "I've moved to Ghent.", user_id="ana"),
    said("2026-03-02", f"We use Postgres. Log in at postgres://app:{PASSWORD}@db.invalid/shop"),
    said("2026-03-03", "My locker code is ZEBRA-7731.", user_id="zed", session_id="s"),
    said("2026-03-03T00:01", "I am allergic to sesame.", user_id="zed", session_id="s"),
    *(said("2026-03-04", f"Note {n} is about shelf {n}.", user_id="zed") for n in range(250)),
]


class Stack:
    def __init__(self, folder, broker):
        self.folder, self.home = folder, folder / "store"
        self.kafka = settings_for(broker.address)
        (folder / "sitecustomize.py").write_text(UNCOMPRESSED_OWNER)
        port, prefect_port = free_port(), free_port()
        self.variables = os.environ | variables(self.kafka) | NO_TELEMETRY
        self.variables |= {"LOREWELL_HOME": str(self.home), "PYTHONPATH": str(folder)}
        self.variables |= {"PREFECT_HOME": str(folder / "prefect")}
        options = ["--port", port, "--prefect-port", prefect_port, "--cron", "* * * * *"]
        quick = {"PREFECT_WORKER_QUERY_SECONDS": "1"}
        self.up = Child("up", [*LOREWELL, "up", *map(str, options)], self.variables | quick, folder)
        self.url, self.api = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{prefect_port}/api"
        self.prefect = httpx2.Client(
            base_url=self.api, transport=faults.Patient(), trust_env=False, timeout=120
        )
        self.home.mkdir()
        self.well = Lorewell(self.url, api_key=server_address.local_key(self.home))

    def log_in(self):
        self.login = (self.home / "prefect.key").read_text().strip()
        self.prefect.auth = tuple(self.login.split(":"))
        self.variables["PREFECT_API_AUTH_STRING"] = self.login

    def run(self, *command, cwd=None, **more):
        more = self.variables | {"PREFECT_API_URL": self.api} | more
        done = subprocess.run(command, env=more, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def flows(self, code, **more):
        imports = "from datetime import datetime; from lorewell.flows.pipeline import *"
        return self.run(sys.executable, "-c", f"{imports}\n{code}", **more)

    def find(self, what, **filters):
        return self.prefect.post(f"/{what}/filter", json=filters).raise_for_status().json()

    def runs(self, *states):
        return self.find("flow_runs", flow_runs={"state": {"type": {"any_": states}}})


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    """After the history was published, and a scheduled night has worked on it."""
    broker.start()
    stack = Stack(tmp_path_factory.mktemp("stack"), broker)
    (path := stack.folder.parent / "history.jsonl").write_text("\n".join(map(json.dumps, HISTORY)))
    assert f"{len(HISTORY)} delivered" in stack.run(*LOREWELL, "publish", path)
    with stack.up, stack.well, stack.prefect:
        stack.up.wait_until(lambda: "Ready" in stack.up.log.read_text(), PATIENCE)
        stack.log_in()
        stack.up.wait_until(lambda: stack.well.status().events == len(HISTORY), PATIENCE)
        stack.up.wait_until(lambda: stack.well.status().users_due == 0, PATIENCE)
        nightly = stack.prefect.get("/deployments/name/lorewell-nightly/nightly").json()["id"]
        stack.prefect.post(f"/deployments/{nightly}/pause_deployment").raise_for_status()
        wait_until(lambda: stack.runs("COMPLETED") and not stack.runs("RUNNING"), PATIENCE)
        yield stack


def test_scheduled_night_fires_and_a_recall_over_http_shows_its_result(stack):
    night = stack.runs("COMPLETED")[0]
    assert (night["auto_scheduled"], night["name"].startswith("nightly-20")) == (True, True)
    assert "No sudden mass change" in json.dumps(stack.find("artifacts"))

    def recall(**options):
        asked = {"query": "where do I live?", "user_id": "ana", **options}
        path, headers = f"{stack.url}/v1/recall", as_owner(stack.home)
        return httpx2.post(path, json=asked, headers=headers, trust_env=False).json()["items"]

    assert "Ghent" in recall()[0]["text"]
    assert any("Ghent" in item["text"] for item in recall(kinds=["summary"]))
    assert about("Porto", stack.well, "ana", history=True).status == "superseded"
    assert stack.url in stack.up.log.read_text()


def test_prefect_needs_its_login_and_no_log_or_run_holds_a_secret(stack):
    nightly = stack.prefect.get("/deployments/name/lorewell-nightly/nightly").json()["id"]
    for login in (None, ("lorewell", "wrong")):
        path = f"/deployments/{nightly}/create_flow_run"
        assert stack.prefect.post(path, json={}, auth=login).status_code == 401
    assert (stack.home / "prefect.key").stat().st_mode & 0o077 == 0
    for secret in (stack.login.partition(":")[2], server_address.local_key(stack.home)):
        assert len(on_disk(stack.folder, secret)) == 1


def test_product_can_wait_for_an_event_that_it_sent_through_kafka(stack):
    with Publisher(stack.kafka.bootstrap_servers, topic=stack.kafka.topic) as publisher:
        event_id = publisher.publish({"user_id": "ben", "content": "I keep bees."})
    wait_until(lambda: stack.well.write_status(event_id, user_id="ben", wait=9).state == "done")
    assert about("bees", stack.well, "ben").sources == (event_id,)


def test_feedback_sent_through_kafka_reaches_the_files_by_the_deployed_flow(stack):
    def run_deployment():
        flywheel = stack.prefect.get("/deployments/name/lorewell-flywheel/flywheel").json()["id"]
        run = stack.prefect.post(f"/deployments/{flywheel}/create_flow_run", json={}).json()["id"]
        ended = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        wait_until(lambda: run in {each["id"] for each in stack.runs(*ended)}, PATIENCE)
        assert run in {each["id"] for each in stack.runs("COMPLETED")}

    found = stack.well.recall("Where do I live?", user_id="ana")
    with Publisher(stack.kafka.bootstrap_servers, topic=stack.kafka.topic) as publisher:
        for event in (
            {"kind": "feedback", "signal": "like", "target": "reply"},
            {"content": "Where do I live?"},
            {
                "event_id": "reply",
                "role": "assistant",
                "content": "In Ghent.",
                "recall_id": found.id,
            },
        ):
            publisher.publish({"user_id": "ana", **event})
    wait_until(lambda: stack.well.write_status("reply", user_id="ana", wait=9).state == "done")
    run_deployment()
    row = only(rows(only(stack.well.datasets()), "sft"))
    assert ("Ghent" in row["prompt"][0]["content"], said_in(row["completion"])) == (
        True,
        ["In Ghent."],
    )
    assert "agent: approval_with_memory" in json.dumps(stack.find("artifacts"))
    assert json.loads(stack.run(*LOREWELL, "flywheel", "--json"))["datasets"] == []


def test_password_is_in_no_message_table_log_or_run(stack):
    sent = b"".join(record.value for record in records(stack.kafka))
    assert (b"db.invalid" in sent, PASSWORD.encode() in sent) == (True, False)
    login = f"postgres://app:{PASSWORD}@db.invalid/other"
    httpx2.post(
        f"{stack.url}/v1/ingest",
        json={"events": [said("2026-03-03", login), said("2026-03-03", login, role="wizard")]},
        headers=as_owner(stack.home),
        trust_env=False,
    ).raise_for_status()
    assert about("Postgres", stack.well)
    assert on_disk(stack.folder, "db.invalid/other")
    assert not on_disk(stack.folder, PASSWORD)


def test_api_commands_and_flows_work_together(stack):
    van = said("2026-03-02", "I drive a van.", user_id="cy", event_id="e7")
    every_flow = (
        "assert nightly_flow().gates; assert reindex_flow(); assert backfill_flow().events\n"
        "assert drain_flow().duplicates"
    )
    with ThreadPoolExecutor() as pool:
        flows = pool.submit(stack.flows, every_flow, LOREWELL_KAFKA_GROUP=f"{stack.kafka.group}-2")
        command = pool.submit(stack.run, *LOREWELL, "facts", "--user", "ana")
        list(pool.map(stack.well.ingest, [van, van, van | {"event_id": "e8"}]))
        while not flows.done():
            assert stack.well.recall("van", user_id="cy").items
            stack.well.write_status("never sent", user_id="cy", wait=0.2)
        flows.result()
        assert "Ghent" in command.result()
    assert about("van", stack.well, "cy").sources == ("e7", "e8")
    keys = {artifact["key"] for artifact in stack.find("artifacts")}
    assert keys >= {f"lorewell-{name}" for name in ("drain", "reindex", "backfill-estimate")}


def test_erased_user_is_in_no_file_even_after_the_topic_is_replayed(stack):
    produce(stack.kafka, [b'{"user_id": "zed", "content": "ZEBRA-7731, cut sho'])
    wait_until(lambda: any("ZEBRA" in each.raw for each in stack.well.dead_letters()), PATIENCE)
    assert any("ZEBRA-7731" in each.text for each in stack.well.summaries(user_id="zed"))
    assert on_disk(stack.home, "ZEBRA-7731")
    assert on_disk(stack.folder / "prefect", "No sudden mass change")

    receipt = json.loads(stack.run(*LOREWELL, "erase", "--user", "zed", "--yes", "--json"))
    assert (receipt["events"], receipt["dead_letters"]) == (252, 1)
    produce(stack.kafka, [said("2026-03-05", "ZEBRA-7731 was still queued.", user_id="zed")])
    from_the_start = {"LOREWELL_KAFKA_GROUP": f"{stack.kafka.group}-3"}
    replay = json.loads(stack.run(*LOREWELL, "consume", "--once", "--json", **from_the_start))
    assert (replay["accepted"], replay["erased"]) == (0, 254)
    stack.well.purge()

    assert not stack.well.recall("locker code", user_id="zed").items
    for text in ("ZEBRA-7731", "sesame", '"zed"'):
        assert not on_disk(stack.folder, text)
    assert on_disk(stack.home, "moved to Ghent")
    assert not on_disk(stack.folder / "prefect", "Ghent")
    assert stack.well.ingest([{"user_id": "zed", "content": "I am back."}]).accepted == 1


def test_two_servers_with_dask_workers_end_as_the_embedded_run_does(stack, tmp_path, monkeypatch):
    lines = (ROOT / "benchmarks/data/everyday/events.jsonl").read_text().splitlines()[:160]
    users = [f"u{number}" for number in range(8)]
    events = [json.loads(line) | {"user_id": users[n // 20]} for n, line in enumerate(lines)]
    night = at("2026-06-01")
    with Lorewell(tmp_path / "a", shards=2) as first:
        key = share_key(first, monkeypatch)
    with (
        Lorewell(tmp_path / "embedded", shards=2) as embedded,
        Lorewell(tmp_path / "a", shards=2) as first,
        Lorewell(tmp_path / "b") as second,
        served(first) as a,
        served(second, join=a) as b,
        Lorewell(a) as well,
    ):
        move_shard(well.cluster, 1, b)
        assert well.ingest(events) == embedded.ingest(events)
        assert min(first.status().users, second.status().users) > 0
        printed = stack.flows(
            f"print(nightly_flow(now=datetime.fromisoformat('{night}')).model_dump_json())",
            LOREWELL_URL=a,
            LOREWELL_API_KEY=key.secret,
            LOREWELL_HOME=str(tmp_path / "worker"),
            LOREWELL_DASK_WORKERS="2",
        )
        report, expected = json.loads(printed), embedded.nightly(night)
        assert (report["users"], report["held"], report["changes"]) == (8, [], expected.changes)
        assert [state(well, user) for user in users] == [state(embedded, user) for user in users]
        assert well.status() == embedded.status()
    wait_until(lambda: len(stack.find("task_runs", task_runs={"name": {"like_": "shard-"}})) == 2)


def test_prefect_yaml_and_the_command_deploy_the_same(stack):
    def deployed():
        return {
            each["name"]: [
                each["entrypoint"],
                each["work_pool_name"],
                each["parameter_openapi_schema"]["properties"],
                each["concurrency_options"]["collision_strategy"],
                each["global_concurrency_limit"]["limit"],
                [
                    [one["schedule"].get(part) for part in ("cron", "interval")]
                    for one in each["schedules"]
                ],
            ]
            for each in stack.find("deployments")
        }

    stack.run(*LOREWELL, "deploy")
    by_command = deployed()
    for each in stack.find("deployments"):
        stack.prefect.delete(f"/deployments/{each['id']}").raise_for_status()
    stack.run(*PREFECT, "--no-prompt", "deploy", "--all", cwd=ROOT)
    assert deployed() == by_command
    assert by_command.keys() == {"ingest", "drain", "nightly", "flywheel", "reindex", "backfill"}
    assert by_command["flywheel"][-1] == [["0 4 * * *", None]]


def test_short_fault_run_loses_and_doubles_nothing(broker, tmp_path):
    outcome = faults.run(tmp_path, broker, events=400, kills=3, huge=20_000)
    assert outcome["killed"] == dict.fromkeys([*faults.VICTIMS, "broker", "prefect", "disk"], 1)
    assert [outcome[fault] for fault in faults.FAULTS] == [0, 0, 0, 0]


def test_up_stops_all_that_it_started(stack):
    started = psutil.Process(stack.up.pid).children(recursive=True)
    assert len(started) >= 4
    os.kill(stack.up.pid, signal.SIGTERM)
    stack.up.finish()
    wait_until(lambda: not any(map(is_alive, started)))
    for name in ("owner", "consumer"):
        assert "Traceback" not in (stack.home / "logs" / f"{name}.log").read_text()
    assert not list(stack.home.glob("*.wal"))
    with Lorewell(stack.home) as well:
        assert about("Ghent", well, "ana")
