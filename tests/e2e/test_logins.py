"""Whatever is started beside the server needs a login too. `test_production` covers `up`."""

import re
import subprocess
import sys

import pytest
import yaml

from lorewell import LorewellError
from lorewell.infra.kafka.probe import has_topic
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.settings import Settings

from support.broker import require_kafka
from support.kafka_launcher import Broker
from support.paths import ROOT
from support.servers import free_port

PASSWORD = "FAKE-pw-0000"
ASK_TEMPORARY_SERVER = """
import os
from lorewell.cli.commands.pipeline import _PREFECT_DEFAULTS
os.environ.update(_PREFECT_DEFAULTS)
from lorewell.flows.prefect_server import connect
import httpx2, prefect
connect()
with prefect.get_client(sync_client=True) as client:
    assert client.read_work_pools() == []
    print(httpx2.post(f"{client.api_url}flows/filter", trust_env=False, timeout=120).status_code)
"""


@pytest.fixture
def services():
    """The environment of each service in compose.yaml, with its required variables given."""
    text = (ROOT / "compose.yaml").read_text("utf-8")
    for name in ("PREFECT_PASSWORD", "KAFKA_PASSWORD"):
        text = text.replace(f"${{{name}:?}}", PASSWORD)
    return {name: each["environment"] for name, each in yaml.safe_load(text)["services"].items()}


@pytest.mark.prefect
def test_temporary_prefect_server_answers_only_the_run_that_started_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    command = [sys.executable, "-c", ASK_TEMPORARY_SERVER]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.strip() == "401", done.stderr


@pytest.mark.prefect
def test_local_dask_cluster_takes_only_its_own_certificate():
    from distributed import Client, LocalCluster

    from lorewell.flows.fan_out import _dask_options

    options = _dask_options(Settings(dask_workers=1))["cluster_kwargs"] | {"n_workers": 0}
    with LocalCluster(**options) as cluster:
        Client(cluster).close()
        with pytest.raises((OSError, TypeError)):
            Client(cluster.scheduler_address.replace("tls:", "tcp:"), timeout=2).close()


def test_compose_gives_prefect_a_login_that_its_clients_have(services):
    login = services["prefect"]["PREFECT_SERVER_API_AUTH_STRING"]
    assert PASSWORD in login
    assert {services[name]["PREFECT_API_AUTH_STRING"] for name in ("deploy", "worker")} == {login}


@pytest.mark.broker
def test_composes_broker_needs_the_login_that_its_consumer_has(services, tmp_path):
    """A real broker runs with the file's properties, on this machine's ports."""
    require_kafka()
    ports = {"19092": free_port(), "9092": free_port(), "9093": free_port()}

    def here(address):
        return f"127.0.0.1:{ports[address[1]]}"

    properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"[\w.]*:(1?909\d)", here, str(value)
        )
        for name, value in services["kafka"].items()
    }
    del properties["log.dirs"]
    consumer = {
        name.removeprefix("LOREWELL_KAFKA_").lower(): value
        for name, value in services["consumer"].items()
        if name.startswith("LOREWELL_KAFKA_")
    }
    with Broker(tmp_path, properties=properties):
        for port in (ports["9092"], ports["19092"]):
            address = {"bootstrap_servers": f"127.0.0.1:{port}"}
            assert has_topic(KafkaSettings(**consumer | address)) is False
            with pytest.raises(LorewellError):
                has_topic(KafkaSettings(**address, timeout=3))
