"""The publisher, against a real broker."""

import json
import logging
import os
import random
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from kafka import KafkaAdminClient

from lorewell import Event, InvalidInputError, LorewellError
from lorewell.infra.kafka import producer
from lorewell.publisher import Publisher
from lorewell.schemas.events.event import MAX_EVENT_CHARS
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.ingest.consume import drain
from lorewell.tasks.ingest.run import ingest

from support.broker import produce, records, variables

pytest_plugins = ["support.broker"]


def publisher_for(kafka, **options):
    return Publisher(kafka.bootstrap_servers, topic=kafka.topic, **options)


@pytest.fixture
def publisher(kafka):
    with publisher_for(kafka) as opened:
        yield opened


def drain_into(well, kafka):
    return drain(kafka, lambda rows: ingest(well._services, rows, datetime.now(UTC)))


def noise(length):
    """Text that barely compresses, at four bytes a character."""
    return "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=length)))


def test_import_loads_nothing_heavy():
    code = "import sys, lorewell.publisher; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"duckdb", "faiss", "onnxruntime", "openai", "pandas", "polars", "prefect"}
    assert heavy.isdisjoint(loaded)


def test_events_are_json_keyed_by_user_and_each_call_is_a_turn(kafka, publisher):
    ids = [publisher.publish({"user_id": "zoë", "content": "yes"}) for _ in range(2)]
    ids.append(publisher.publish(Event(user_id="zoë", content="no", event_id="e1")))
    assert publisher.flush().delivered == 3
    assert publisher.flush().delivered == 0
    sent = records(kafka)
    assert {(record.key.decode(), record.partition) for record in sent} == {
        ("zoë", sent[0].partition)
    }
    assert [Event.model_validate_json(record.value).event_id for record in sent] == ids
    assert len(set(ids)) == 3
    assert ids[2] == "e1"


def test_answer_to_a_question_for_a_password_does_not_reach_kafka(kafka, publisher):
    publisher.publish({"user_id": "u1", "role": "assistant", "content": "What's the password?"})
    publisher.publish({"user_id": "u1", "content": "FAKEpass99"})
    publisher.flush()
    assert json.loads(records(kafka)[1].value)["content"] == "[secret]"


def test_password_reaches_neither_kafka_nor_the_log(kafka, publisher, well, caplog):
    caplog.set_level(logging.DEBUG)
    login = "postgres://app:FAKE-pw-0000@db.invalid/shop"
    content = f"We use Postgres. The login is {login}"
    publisher.publish({"user_id": "u1", "content": content, "password": "FAKE-pw-0000"})
    publisher.publish({"user_id": "u1", "content": "I use a password manager"})
    publisher.flush()
    masked, untouched = (record.value.decode() for record in records(kafka))
    assert "FAKE-pw-0000" not in masked
    assert "We use Postgres" in masked
    assert "I use a password manager" in untouched
    assert drain_into(well, kafka).accepted == 2
    assert any("Postgres" in fact.text for fact in well.facts(user_id="u1"))
    assert "Postgres" not in caplog.text


def test_file_sent_twice_or_also_ingested_adds_nothing(kafka, publisher, well, tmp_path):
    events = [
        {"user_id": "u1", "content": "yes"},
        {"user_id": "u1", "content": "yes"},
        {"user_id": "u1", "content": "My password is hunter2!", "occurred_at": "1969-03-02T09:00Z"},
        {"user_id": "u1", "content": [{"text": "I keep"}, {"text": "bees."}], "plan": "pro"},
        {"user_id": "u1", "role": "assistant", "tenant": "b"},
        {"user_id": "u1", "attachments": [{"caption": "A hive"}], "signals": {"tone": "calm"}},
        {"user_id": "u1", "kind": "feedback", "target": "r1", "signal": "like"},
        {"content": "ZEBRA"},
    ]
    path = tmp_path / "history.jsonl"
    path.write_text("\n".join([*map(json.dumps, events), "{ZEBRA"]))
    for _ in range(2):
        report = publisher.publish_file(path)
        assert (report.delivered, report.refused, report.failed) == (7, 2, 0)
        assert [problem.place for problem in report.problems] == ["line 8", "line 9"]
        assert "ZEBRA" not in repr(report)
    stored = drain_into(well, kafka)
    assert (stored.accepted, stored.duplicates, stored.rejected) == (7, 7, 0)
    assert well.ingest_file(path).duplicates == 7


def test_undated_file_keeps_its_order_and_stays_out_after_an_erasure(
    kafka, publisher, well, tmp_path
):
    towns = ["Porto", "Oslo", "Tartu", "Ghent"]
    path = tmp_path / "history.csv"
    path.write_text("user_id,content\n" + "".join(f"u1,I live in {it}.\n" for it in towns))
    publisher.publish_file(path)
    drain_into(well, kafka)
    facts = well.facts(user_id="u1", history=True)
    assert [fact.object for fact in facts] == towns
    assert well.sources(facts[0].id, user_id="u1")[0].metadata == {}
    well.erase(user_id="u1")
    publisher.publish_file(path)
    publisher.publish({"user_id": "u1", "content": "I live in Porto."})
    publisher.flush()
    report = drain_into(well, kafka)
    assert (report.erased, report.accepted) == (4, 1)


@pytest.mark.both_ways
def test_undated_event_that_another_producer_sends_again_stays_erased(kafka, well):
    event = {"event_id": "e1", "user_id": "u1", "content": "I live in Porto."}
    produce(kafka, [event])
    assert drain(kafka, well.ingest_rows).accepted == 1
    well.erase(user_id="u1")
    produce(kafka, [event])
    assert drain(kafka, well.ingest_rows).erased == 1


def test_bad_event_is_refused_without_being_quoted(kafka, publisher):
    with pytest.raises(InvalidInputError, match="user_id") as refusal:
        publisher.publish({"user_id": " ", "content": "ZEBRA"})
    assert "ZEBRA" not in str(refusal.value)
    with pytest.raises(InvalidInputError, match="longer than 2,000,000 characters"):
        publisher.publish({"user_id": "u1", "content": "a " * MAX_EVENT_CHARS})
    with pytest.raises(InvalidInputError, match="publish_file"):
        publisher.publish_all("history.jsonl")
    publisher.close()
    with pytest.raises(LorewellError, match="closed"):
        publisher.publish({"user_id": "u1", "content": "hi"})


def test_event_at_the_size_limit_arrives_whole(kafka, publisher):
    content, rows = noise(MAX_EVENT_CHARS - 1), []
    assert publisher.publish_all([{"user_id": "u1", "content": content}]).delivered == 1
    drain(kafka, lambda batch: rows.extend(batch) or IngestReport())
    assert [row.data["content"] == content for row in rows] == [True]


def test_topic_with_a_lower_limit_is_explained_and_later_events_arrive(kafka):
    def careless(problem):
        raise RuntimeError

    with closing(KafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers)) as admin:
        topic = {"num_partitions": 1, "configs": {"max.message.bytes": "10000"}}
        admin.create_topics({kafka.topic: topic | {"replication_factor": 1}})
    events = [{"user_id": "u1", "content": text} for text in ("first", noise(20_000), "last")]
    publisher = publisher_for(kafka, on_problem=careless)
    report = publisher.publish_all(events)
    assert (report.delivered, report.failed) == (2, 1)
    assert report.problems[0].place == "item 2"
    assert "max.message.bytes" in report.problems[0].cause
    with pytest.raises(LorewellError, match="did not confirm 1 of the events"), publisher:
        publisher.publish(events[1])


def test_sender_waits_for_room_when_the_buffer_is_full(publisher, monkeypatch):
    monkeypatch.setattr(producer, "MAX_PENDING_BYTES", 5000)
    events = ({"user_id": "u1", "content": f"turn {number}"} for number in range(50))
    assert publisher.publish_all(events).delivered == 50


FORKING = """
import multiprocessing, os, sys
from lorewell.publisher import Publisher

publisher = Publisher()

def say(text):
    publisher.publish({"user_id": "u1", "content": text})

say("before the fork")
if os.fork() == 0:
    say("flushed in a child")
    assert publisher.flush().delivered == 1
    say("left in a child")
    sys.exit()
assert os.wait()[1] == 0
(child := multiprocessing.get_context("fork").Process(target=say, args=["left in a pool"])).start()
child.join()
say("after the fork")
assert publisher.flush().delivered == 2
say("left in the parent")
"""


def test_every_process_of_a_fork_delivers_its_own_events_once_even_with_no_close(kafka):
    subprocess.run([sys.executable, "-c", FORKING], env=os.environ | variables(kafka), check=True)
    assert sorted(json.loads(record.value)["content"] for record in records(kafka)) == [
        "after the fork",
        "before the fork",
        "flushed in a child",
        "left in a child",
        "left in a pool",
        "left in the parent",
    ]


LEAVING = """
import sys
from lorewell.publisher import Publisher

publisher = Publisher(timeout=2, on_problem=lambda problem: print(problem.event_id))
publisher.publish({"user_id": "u1", "content": "hi"})
print(publisher.flush().delivered, flush=True)
input()
publisher.publish({"user_id": "u1", "content": "hi", "event_id": "e2"})
"""


def test_event_that_cannot_be_delivered_at_exit_is_reported(kafka, broker):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, environment = [sys.executable, "-c", LEAVING], os.environ | variables(kafka)
    with subprocess.Popen(command, env=environment, **pipes) as product:
        assert product.stdout.readline() == "1\n"
        broker.kill()
        assert product.communicate("\n")[0] == "e2\n"
