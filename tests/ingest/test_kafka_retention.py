"""Messages that Kafka deletes before they are stored are counted and shown."""

import json
import threading
from contextlib import closing

import httpx2
import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from lorewell import AccessError, Lorewell
from lorewell.schemas.events.offsets import PartitionView
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.ingest.consume import drain, lag

from support.broker import produce, running, variables, wait_until
from support.commands import lorewell
from support.servers import bearer, served
from support.talk import BagEncoder, said

pytest_plugins = ["support.broker"]


@pytest.fixture
def well(home):
    with Lorewell(home, shards=1, encoder=BagEncoder()) as opened:
        yield opened


@pytest.fixture
def admin(kafka):
    with closing(KafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers)) as client:
        yield client


def send(kafka, numbers):
    produce(kafka, [said("2026-03-02", f"Note {n}.", role="system") for n in numbers])


def expire(admin, kafka, before):
    admin.delete_records({TopicPartition(kafka.topic, 0): before})


def catch_up(kafka, well):
    report = drain(kafka, well.ingest_rows, offsets=well.advance_offsets)
    return report.accepted, report.lost


@pytest.mark.parametrize(("left", "group_expires"), [(3, False), (0, False), (3, True)])
def test_gap_is_in_the_lag_and_is_reported_once(kafka, admin, well, left, group_expires):
    send(kafka, range(2))
    assert catch_up(kafka, well) == (2, 0)
    send(kafka, range(2, 7 + left))
    expire(admin, kafka, 7)
    assert lag(kafka) == 5 + left
    if group_expires:
        admin.delete_groups([kafka.group])
    assert catch_up(kafka, well) == (left, 5)
    assert (catch_up(kafka, well), lag(kafka)) == ((0, 0), 0)


def test_what_was_stored_or_went_before_the_group_began_is_no_loss(kafka, admin, well):
    def overtaken(rows):
        expire(admin, kafka, 6)
        return well.ingest_rows(rows)

    send(kafka, range(6))
    expire(admin, kafka, 2)
    report = drain(kafka, overtaken, offsets=well.advance_offsets)
    assert (report.accepted, report.lost) == (4, 0)


@pytest.mark.parametrize("left", [3, 0])
def test_gap_behind_a_held_heavy_message_is_reported_once(kafka, admin, well, left):
    def sink(rows):
        if rows[0].data["user_id"] == "heavy":
            released.wait(120)
        elif not stored:
            # The consumer is busy meanwhile. A second run of messages comes, and is deleted.
            send(kafka, range(2, 7 + left))
            expire(admin, kafka, 7)
        stored.extend(rows)
        return IngestReport(accepted=len(rows))

    released, stored = threading.Event(), []
    produce(kafka, [said("2026-03-02", "HEAVY " * 5_000, user_id="heavy")])
    send(kafka, [1])
    with running(kafka, sink, offsets=well.advance_offsets) as shown:
        wait_until(lambda: stored)
        send(kafka, [99])
        wait_until(lambda: stored[-1].data["content"] == "Note 99.")
        released.set()
        wait_until(lambda: lag(kafka) == 0)
    assert shown[-1].report.lost == 8 + left - len(stored) > 0
    assert catch_up(kafka, well) == (0, 0)


def test_aborted_messages_behind_a_held_heavy_message_are_no_loss(kafka, admin, well):
    def sink(rows):
        if rows[0].data["user_id"] == "heavy":
            released.wait(120)
        return IngestReport(accepted=len(rows))

    released = threading.Event()
    produce(kafka, [said("2026-03-02", "HEAVY " * 5_000, user_id="heavy")])
    with KafkaProducer(bootstrap_servers=kafka.bootstrap_servers, transactional_id="t") as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(kafka.topic, b"{}", partition=0).get(30)
        producer.abort_transaction()
    send(kafka, [1])
    with running(kafka, sink, offsets=well.advance_offsets) as shown:
        wait_until(lambda: shown and shown[-1].report.accepted == 1)
        expire(admin, kafka, 4)
        released.set()
        wait_until(lambda: shown[-1].report.accepted == 2)
    assert shown[-1].report.lost == 0


def test_backup_older_than_the_topic_shows_what_cannot_be_replayed(kafka, admin, well, tmp_path):
    send(kafka, range(2))
    catch_up(kafka, well)
    well.backup(tmp_path / "copy")
    send(kafka, range(2, 9))
    catch_up(kafka, well)
    expire(admin, kafka, 5)
    Lorewell.restore(tmp_path / "copy", tmp_path / "new")
    with Lorewell(tmp_path / "new", encoder=BagEncoder()) as restored:
        assert catch_up(kafka, restored) == (4, 3)


def test_gap_shows_in_health_and_metrics(kafka, admin, well):
    def get(path):
        return httpx2.get(url + path, headers=bearer(reader), trust_env=False)

    reader, publisher = well.create_key("read", tenant=None), well.create_key("publish")
    with served(well) as url, Lorewell(url, api_key=publisher.secret) as remote:
        send(kafka, range(2))
        catch_up(kafka, remote)
        assert get("/v1/health").json()["status"] == "ok"
        send(kafka, range(2, 8))
        expire(admin, kafka, 7)
        with running(kafka, remote.ingest_rows, offsets=remote.advance_offsets) as shown:
            wait_until(lambda: shown and shown[-1].report.lost == 5)
        health = get("/v1/health").json()
        assert (health["status"], health["kafka_lost"]) == ("degraded", 5)
        assert "deleted 5 messages" in health["problems"][0]
        assert "lorewell_kafka_lost 5.0" in get("/metrics").text


def test_command_fails_on_a_gap(kafka, admin, home):
    send(kafka, range(1))
    assert lorewell(home, "consume", "--once", **variables(kafka)).returncode == 0
    send(kafka, range(1, 7))
    expire(admin, kafka, 6)
    done = lorewell(home, "consume", "--once", "--json", **variables(kafka))
    assert (done.returncode, json.loads(done.stdout)["lost"]) == (1, 5)


def test_one_tenants_key_cannot_move_the_offsets_of_others(well):
    def advance(key, **seen):
        with Lorewell(url, api_key=key.secret) as remote:
            views = [PartitionView(partition=0, start=0, **seen)]
            return remote.advance_offsets("group", "topic", views).offsets[0]

    everyone, shop = (well.create_key("publish", tenant=name) for name in (None, "shop"))
    default, user = well.create_key("publish"), well.create_key("publish", user_id="u1")
    with served(well) as url:
        advance(everyone, reached=3)
        for key in (shop, default):
            advance(key, reached=900)
        assert advance(everyone, committed=900) == 3
        with pytest.raises(AccessError):
            advance(user, reached=900)
