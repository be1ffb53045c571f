"""A real, single Apache Kafka broker on loopback, for development, tests and benchmarks."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from lorewell.infra.kafka.settings import MAX_MESSAGE_BYTES
from lorewell.infra.processes import Child
from lorewell.schemas.errors import LorewellError

from support.kafka_jars import KAFKA_VERSION, class_path, find_java

HOST = "127.0.0.1"

_START_SECONDS = 120
_STARTED = "Kafka Server started"
_JVM_OPTIONS = (
    # A light load needs neither the optimising compiler nor a parallel collector.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
_PROPERTIES: Mapping[str, object] = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "true",
    "num.partitions": 4,
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # After a kill, the broker cannot register again until its old session has run out.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    # The default would take half of the heap.
    "log.cleaner.dedupe.buffer.size": 4 * 2**20,
}


class _Java(Child):
    """Stays in this session, so that a closed terminal leaves no broker behind."""

    def start(self) -> None:
        # The log starts empty: an earlier run's would say that the broker has started.
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.log.parent
            )

    def wait(self) -> None:
        # The JVM exits with 128 plus the number of the signal that asked it to stop.
        stopped = (0, 128 + signal.SIGINT, 128 + signal.SIGTERM)
        if self._process and self._process.wait() not in stopped:
            raise self.failure("failed")


class Broker:
    """It keeps its data in `folder` and its ports for life, so `start` after `kill` is a restart.

    `listeners` adds one for each security protocol named, and `properties` override any others.
    """

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        heap_mb: int = 256,
        listeners: Sequence[str] = (),
        properties: Mapping[str, object] | None = None,
    ) -> None:
        self._folder = folder.resolve()
        self._heap_mb = heap_mb
        self._overrides = properties or {}
        self._ports = _free_ports(["PLAINTEXT", "CONTROLLER", *listeners])
        if port:
            self._ports["PLAINTEXT"] = port
        self._child: _Java | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> str:
        return self.address_of("PLAINTEXT")

    def address_of(self, listener: str) -> str:
        return f"{HOST}:{self._ports[listener]}"

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def start(self) -> None:
        """Returns once the broker takes requests."""
        if self.running:
            return
        _check_free(self._ports["PLAINTEXT"])
        java = [find_java(), f"-Xmx{self._heap_mb}m", *_JVM_OPTIONS, "-cp", class_path()]
        config = str(self._configure())
        try:
            if not (self._folder / "data" / "meta.properties").exists():
                storage = ["kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:22]]
                self._launch([*java, *storage, "-c", config]).finish()
            child = self._launch([*java, "kafka.Kafka", config])
            child.wait_until(lambda: _STARTED in self._said(), _START_SECONDS)
        except BaseException:
            self.kill()
            if "UnsupportedClassVersionError" in self._said():
                raise LorewellError(
                    f"{java[0]} is too old. Kafka needs Java 17 or later."
                ) from None
            raise

    def wait(self) -> None:
        """Blocks while the broker runs, and raises if it ends by a fault of its own."""
        if self._child:
            self._child.wait()

    def stop(self) -> None:
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """As a crash would, with no chance to clean up."""
        if self._child:
            self._child.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def _configure(self) -> Path:
        listeners = {name: f"{name}://{self.address_of(name)}" for name in self._ports}
        protocols = {name: name for name in self._ports} | {"CONTROLLER": "PLAINTEXT"}
        properties = {
            **_PROPERTIES,
            "log.dirs": (self._folder / "data").as_posix(),
            "controller.quorum.voters": f"1@{self.address_of('CONTROLLER')}",
            "listeners": ",".join(listeners.values()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            **self._overrides,
        }
        text = "".join(f"{name}={value}\n" for name, value in properties.items())
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / "server.properties"
        path.write_text(_escaped(text), encoding="ascii")
        return path

    def _launch(self, command: Sequence[str]) -> Child:
        self._child = _Java("broker", command, os.environ, self._folder)
        self._child.start()
        return self._child

    def _said(self) -> str:
        log = self._child.log if self._child else None
        return log.read_text(errors="replace") if log and log.exists() else ""


def _escaped(text: str) -> str:
    """Java reads a properties file as Latin-1, and a folder's name may be anything."""
    return "".join(
        char if char.isascii() else "\\u" + char.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
        for char in text
    )


def _free_ports(names: Sequence[str]) -> dict[str, int]:
    # All are held until the last is found, so that no two are the same.
    with ExitStack() as held:
        servers = {name: held.enter_context(socket.create_server((HOST, 0))) for name in names}
        return {name: server.getsockname()[1] for name, server in servers.items()}


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise LorewellError(
            f"Kafka cannot listen on {HOST}:{port}. Stop what is there, or choose another port."
        ) from None


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, help="keep the topics in this folder between runs")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Kafka {KAFKA_VERSION}. The first run fetches it with Maven.", flush=True)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="lorewell-kafka-") as scratch,
            Broker(options.data or Path(scratch), port=options.port, heap_mb=512) as broker,
        ):
            print(f"Ready. Use LOREWELL_KAFKA_BOOTSTRAP_SERVERS={broker.address}", flush=True)
            broker.wait()
    except KeyboardInterrupt:
        pass
    except LorewellError as error:
        sys.exit(str(error))
    print("Kafka has stopped.")


if __name__ == "__main__":
    main()
