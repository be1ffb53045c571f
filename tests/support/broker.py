"""A real Kafka broker for tests. Put `pytest_plugins = ["support.broker"]` where it is needed.

PYTEST_DONT_REWRITE, because test modules also import the helpers.
"""

import json
import os
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.tasks.ingest.consume import consume

from support.kafka_jars import MissingToolError, class_path, find_java
from support.kafka_launcher import Broker


def require_kafka():
    """In CI a skip would hide that nothing was tested, so there it is a failure."""
    try:
        find_java()
        class_path()
    except MissingToolError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One broker for the whole run. A test may kill it, if it also uses `kafka`."""
    require_kafka()
    with Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started


@pytest.fixture
def kafka(broker):
    """Settings for a topic and a group of this test's own, on a broker that is running."""
    broker.start()
    return settings_for(broker.address)


def settings_for(address, **settings):
    name = f"test-{uuid.uuid4().hex[:12]}"
    return KafkaSettings(bootstrap_servers=address, topic=name, group=name, **settings)


def variables(settings):
    """The environment that points a command at this topic and group."""
    names = ("bootstrap_servers", "topic", "group")
    return {f"LOREWELL_KAFKA_{name.upper()}": getattr(settings, name) for name in names}


def produce(settings, values, *, partition=0, timestamp_ms=None, **options):
    """Sends dicts as JSON, and bytes or None as they are, as any other producer might."""
    with KafkaProducer(bootstrap_servers=settings.bootstrap_servers, **options) as producer:
        sent = [
            producer.send(
                settings.topic,
                json.dumps(value).encode() if isinstance(value, dict) else value,
                key=b"key",
                partition=partition,
                timestamp_ms=timestamp_ms,
            )
            for value in values
        ]
        for future in sent:
            future.get(30)


def records(settings):
    """All that the topic holds, read by a consumer that knows nothing of Lorewell."""
    with KafkaConsumer(
        bootstrap_servers=settings.bootstrap_servers, auto_offset_reset="earliest"
    ) as consumer:
        numbers = consumer.partitions_for_topic(settings.topic)
        partitions = [TopicPartition(settings.topic, number) for number in numbers]
        consumer.assign(partitions)
        return [next(consumer) for _ in range(sum(consumer.end_offsets(partitions).values()))]


@contextmanager
def running(kafka, sink, **options):
    """A long-lived consumer. Yields the progress that it has shown so far."""
    stop, shown = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(consume, kafka, sink, stop, watch=shown.append, **options)
        try:
            yield shown
        finally:
            stop.set()
            run.result()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"Still not so after {seconds} s.")
        time.sleep(0.05)
