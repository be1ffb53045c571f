"""The feed in Kafka: a copy that reads the topic ends with what the store has."""

import json
import re

import httpx2
import pytest

from lorewell import Lorewell
from lorewell.infra.kafka.change_topic import ChangeTopic
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.training.rollouts.groups import scratch_store

from support.broker import records, variables, wait_until
from support.browsing import Console, browser, page  # noqa: F401
from support.cluster import EVENTS, USERS, pair  # noqa: F401
from support.copies import Copy
from support.disk import uncompressed  # noqa: F401
from support.servers import as_owner, served
from support.talk import BagEncoder, said

pytest_plugins = ["support.broker"]

PORTO = said("2025-01-10", "I live in Porto.")
GHENT = said("2025-09-01", "I moved to Ghent.")
OBOE = said("2025-03-01", "I play the oboe.", user_id="u2")


def open_well(home, **options):
    return Lorewell(home, shards=2, encoder=BagEncoder(), **options)


@pytest.fixture
def topic(kafka, monkeypatch):
    """The settings of the changes' topic. Any store that the test opens sends to it."""
    for name, value in variables(kafka).items():
        monkeypatch.setenv(name, value)
    return kafka.model_copy(update={"topic": f"{kafka.topic}.changes"})


def test_default_topic_is_lorewell_changes():
    assert ChangeTopic(KafkaSettings())._settings.topic == "lorewell.changes"


def test_topic_has_the_feed_through_restarts_an_erasure_and_a_restore(topic, home, tmp_path):
    with open_well(home, send_changes=False) as well:
        well.ingest([PORTO])
        well.backup(tmp_path / "backup")
    with scratch_store() as scratch:
        scratch.ingest([OBOE | {"user_id": "invented"}])
    with open_well(home) as well:
        well.ingest([OBOE])
    with open_well(home) as well:
        sent = sorted(record.value.decode() for record in records(topic))
        assert sent == sorted(item.model_dump_json() for item in well.changes().items)
        well.ingest([GHENT])
        well.erase(user_id="u2")
        wait_until(lambda: not well._services.change_sender.unsent())
        assert Copy.of_messages(records(topic)).matches(well, "u1")
    Lorewell.restore(tmp_path / "backup", home)
    open_well(home).close()
    with open_well(home) as well:
        assert len(well.facts(user_id="u1", history=True)) == 1
        assert Copy.of_messages(records(topic)).matches(well, "u1")


def test_outage_loses_nothing_and_shows_in_health(topic, broker, home, monkeypatch):
    monkeypatch.setenv("LOREWELL_KAFKA_TIMEOUT", "2")
    with open_well(home) as well, served(well) as url:

        def get(path):
            return httpx2.get(url + path, headers=as_owner(home), trust_env=False, timeout=60)

        well.ingest([PORTO])
        wait_until(lambda: get("/v1/health").json()["unsent_changes"] == 0)
        broker.kill()
        well.ingest([GHENT])
        wait_until(lambda: "Sending changes" in get("/v1/health").text)
        assert "lorewell_unsent_changes 3.0" in get("/metrics").text
        broker.start()
        wait_until(lambda: "Sending changes" not in get("/v1/health").text, 120)
        assert Copy.of_messages(records(topic)).matches(well, "u1")


def test_console_counts_what_is_unsent(topic, home, page):  # noqa: F811
    with open_well(home) as well, served(well) as url:
        well._services.change_sender.stop()
        well.ingest([PORTO])
        console = Console(page, url)
        console.sign_in(well.create_key("read", tenant=None))
        console.open("Pipeline")
        console.shows(re.compile(r"Unsent changes\s*2"))


def test_next_server_goes_on_where_a_moved_shard_had_been_sent(topic, pair):  # noqa: F811
    pair.move(1, "b")
    pair.well.ingest(EVENTS[8:])
    pair.restart()
    sent = records(topic)
    places = [(item["shard"], item["position"]) for item in (json.loads(r.value) for r in sent)]
    assert sorted(places) == sorted((it.shard, it.position) for it in pair.well.changes().items)
    assert Copy.of_messages(sent).matches(pair.well, *USERS)
