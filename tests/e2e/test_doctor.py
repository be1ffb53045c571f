"""`lorewell doctor`, against real parts: working, broken, down and silent."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import duckdb
import pytest

from lorewell import Lorewell
from lorewell.cli.checks import check_all
from lorewell.infra.kafka.probe import has_topic
from lorewell.infra.store import inspection, server_address

from support.broker import produce, variables
from support.commands import lorewell
from support.fake_llm import FakeLLM, Reply
from support.servers import free_port, served
from support.talk import said

pytest_plugins = ["support.broker"]


@pytest.fixture
def doctor(home, monkeypatch):
    """In this process, which spares each case the start of a program."""

    def check(part, **settings):
        with monkeypatch.context() as patch:
            for name, value in {"home": home, **settings}.items():
                patch.setenv(f"LOREWELL_{name.upper()}", str(value))
            [found] = (each for each in check_all(timeout=5).checks if each.part == part)
        return found.state, found.detail

    return check


@pytest.fixture
def store(home):
    with Lorewell(home, shards=1) as well:
        well.ingest([said("2026-03-02", "I keep bees."), {"content": "Whose?"}])
    return home


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_fresh_machine_has_no_problem_and_gets_no_file(tmp_path):
    places = {name: str(tmp_path / name) for name in ("PREFECT_HOME", "HF_HOME", "HF_HUB_CACHE")}
    done = lorewell(tmp_path / "store", "doctor", **places)
    assert (done.returncode, done.stderr.strip(), list(tmp_path.iterdir())) == (0, "", [])
    for told in ("None yet", "Not downloaded yet", "LOREWELL_LLM_URL", "No problems."):
        assert told in done.stdout


def test_silent_servers_are_given_up_on_each_with_its_fix_and_no_secret(home):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        at = f"127.0.0.1:{silent.getsockname()[1]}"
        settings = {
            "LOREWELL_URL": f"http://{at}",
            "LOREWELL_API_KEY": "ZEBRA",
            "LOREWELL_LLM_URL": f"http://me:ZEBRA@{at}/v1",
            "LOREWELL_LLM_MODEL": "any",
            "LOREWELL_LLM_API_KEY": "ZEBRA",
            "LOREWELL_KAFKA_BOOTSTRAP_SERVERS": at,
            "PREFECT_API_URL": f"http://me:ZEBRA@{at}/api",
        }
        done = lorewell(home, "doctor", "--json", "--timeout", 1, **settings)
    checkup = json.loads(done.stdout)
    assert (done.returncode, checkup["ok"], done.stderr.strip()) == (1, False, "")
    assert "ZEBRA" not in done.stdout
    fixes = {c["part"]: c["detail"] for c in checkup["checks"] if c["state"] == "problem"}
    assert "lorewell serve" in fixes["store"]
    assert "LOREWELL_LLM_URL" in fixes["llm"]
    assert "LOREWELL_KAFKA_BOOTSTRAP_SERVERS" in fixes["broker"]
    assert "PREFECT_API_URL" in fixes["prefect"]


def test_store_is_counted_and_left_as_it_was(doctor, store):
    before = files_in(store)
    state, detail = doctor("store")
    assert (state, "1 user, 1 event. 1 dead letter" in detail) == ("ok", True)
    assert (doctor("encoder"), files_in(store)) == (("ok", "default, 384 wide."), before)


def from_a_later_release(path):
    with duckdb.connect(path) as connection:
        connection.execute("INSERT INTO migrations VALUES (999)")


def test_broken_store_is_told_with_its_fix(doctor, store):
    shard, control = store / "shard-000.duckdb", store / "control.duckdb"
    for harm, fix in [
        (lambda: from_a_later_release(shard), "Upgrade Lorewell"),
        (lambda: shard.write_bytes(b"x" * 20_000), "is damaged"),
        (control.unlink, "control.duckdb is missing. Restore"),
    ]:
        harm()
        state, detail = doctor("store")
        assert (state, fix in detail) == ("problem", True), detail


def test_place_that_cannot_hold_a_store_is_a_problem(doctor, tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()
    assert "LOREWELL_HOME" in doctor("store", home=file / "store")[1]
    monkeypatch.setattr(inspection, "LEAST_FREE_BYTES", 2**60)
    assert "Make room" in doctor("store")[1]


def test_store_in_use_is_checked_through_its_server_even_if_prefect_cannot_start(store):
    with Lorewell(store) as well, served(well) as url:
        server_address.write(store, url)
        done = lorewell(store, "doctor", "--json", PREFECT_CLIENT_MAX_RETRIES="ZEBRA")
    checks = json.loads(done.stdout)["checks"]
    assert (checks[-1]["state"], "ZEBRA" in done.stdout + done.stderr) == ("problem", False)
    assert (checks[0]["state"], checks[0]["detail"].startswith(f"{url}: 1 user")) == ("ok", True)


def test_server_is_asked_with_the_key_and_tells_its_troubles(doctor, well, monkeypatch):
    key = well.create_key(["read"], tenant=None).secret
    with served(well) as url:
        assert doctor("store", url=url, api_key=key) == ("ok", f"{url}: 0 users, 0 events.")
        assert doctor("store", url=url, home=well._settings.home)[0] == "ok"
        state, detail = doctor("store", url=url, api_key="wrong")
        assert (state, "LOREWELL_API_KEY" in detail) == ("problem", True)
        monkeypatch.setattr(well._services.store, "failures", lambda: ["The disk is full."])
        state, detail = doctor("store", url=url, api_key=key)
        assert (state, "The disk is full." in detail) == ("problem", True)


def test_check_that_fails_in_its_own_way_stops_no_other(doctor):
    assert doctor("store", home="~no-such-account/store")[0] == "problem"


def test_bad_setting_is_told_once(doctor):
    state, detail = doctor("settings", shards="many")
    assert (state, "shards" in detail) == ("problem", True)


def test_encoder_that_is_missing_down_or_not_the_stores_is_a_problem(doctor, store):
    with FakeLLM() as server:
        for settings, fix in [
            ({"encoder": "nothing"}, "Set LOREWELL_ENCODER"),
            ({"reranker": store}, "LOREWELL_RERANKER"),
            ({"encoder": "endpoint:a", "encoder_url": server.url}, "lorewell reindex"),
            ({"encoder": "endpoint:a", "encoder_url": f"http://127.0.0.1:{free_port()}"}, "_URL"),
        ]:
            state, detail = doctor("encoder", **settings)
            assert (state, fix in detail) == ("problem", True), detail


@pytest.mark.parametrize(
    ("reply", "state", "told"),
    [
        ({"say": "ok"}, "ok", "answers in JSON"),
        ("Hello!", "problem", "LOREWELL_LLM_MODEL"),
        (Reply("Incorrect key ZEBRA", status=401), "problem", "refused the API key"),
    ],
)
def test_llm_is_asked_a_question(doctor, reply, state, told):
    with FakeLLM([reply]) as server:
        found, detail = doctor("llm", llm_url=server.url, llm_model="fake", llm_api_key="ZEBRA")
    assert (found, told in detail, "ZEBRA" in detail) == (state, True, False)


def test_broker_is_asked_for_its_topic_which_is_not_created(doctor, kafka):
    settings = {name.removeprefix("LOREWELL_"): it for name, it in variables(kafka).items()}
    assert "no topic" in doctor("broker", **settings)[1]
    assert not has_topic(kafka)
    produce(kafka, [b"{}"])
    assert doctor("broker", **settings) == (
        "ok",
        f"{kafka.bootstrap_servers} has the topic {kafka.topic}.",
    )


@pytest.mark.parametrize(
    ("status", "told"), [(200, "answers."), (401, "PREFECT_API_KEY"), (404, "ends in /api")]
)
def test_prefect_server_is_asked_behind_its_login(doctor, status, told):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/api/admin/version" else 404)
            self.end_headers()
            self.wfile.write(b'"3.9.0"')

    with ThreadingHTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{server.server_port}/api"}):
            state, detail = doctor("prefect")
        server.shutdown()
    assert (state == "ok", told in detail) == (status == 200, True)
