"""Starting a broker, as `make kafka` does."""

import os
import socket
import subprocess
import sys

import pytest

from lorewell import LorewellError

from support.broker import produce, records, require_kafka, settings_for
from support.kafka_jars import MissingToolError, class_path
from support.kafka_launcher import HOST, Broker
from support.paths import ROOT


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)


@pytest.mark.broker
def test_command_serves_until_told_to_stop_and_leaves_nothing(tmp_path):
    require_kafka()
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "support.kafka_launcher", "--port", str(port)]
    scratch = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=scratch, cwd=ROOT / "tests"
    ) as process:
        try:
            assert any(f"{HOST}:{port}" in line for line in process.stdout)
            kafka = settings_for(f"{HOST}:{port}")
            produce(kafka, [b"hi"])
            assert [record.value for record in records(kafka)] == [b"hi"]
        finally:
            process.terminate()
        assert process.wait(60) == 0
    socket.create_server((HOST, port)).close()
    assert not list(tmp_path.iterdir())


@pytest.mark.broker
def test_broker_that_cannot_start_shows_its_log(tmp_path):
    require_kafka()
    broker = Broker(tmp_path, properties={"node.id": "nobody"})
    with pytest.raises(LorewellError, match="nobody"):
        broker.start()
    assert not broker.running


def test_port_in_use_is_named(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(LorewellError, match=f"cannot listen on {HOST}:{port}"):
            Broker(tmp_path, port=port).start()


@pytest.mark.usefixtures("bare_machine")
def test_missing_java_and_maven_are_named(tmp_path):
    with pytest.raises(MissingToolError, match="Java 17"):
        Broker(tmp_path).start()
    with pytest.raises(MissingToolError, match="Install Maven"):
        class_path()


@pytest.mark.usefixtures("bare_machine")
@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_missing_java_is_a_skip_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome.Exception, match="Java 17"):
        require_kafka()
