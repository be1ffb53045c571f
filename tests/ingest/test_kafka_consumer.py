"""The consumer, against a real broker."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from lorewell import Lorewell, TransientError
from lorewell.infra.kafka.messages import Message, row_of
from lorewell.publisher import Publisher
from lorewell.schemas.events.event import Scope
from lorewell.schemas.events.offsets import PartitionView
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.ingest.consume import drain, lag
from lorewell.tasks.ingest.run import ingest

from support.broker import produce, running, settings_for, variables, wait_until
from support.servers import over_http

pytest_plugins = ["support.broker"]

SENT_AT = datetime(2026, 3, 2, 9, 0, 0, 250_000, tzinfo=UTC)
SENT_MS = int(SENT_AT.timestamp() * 1000)


def said(content, user="u1", **fields):
    return {"user_id": user, "content": content, **fields}


def spread(kafka, first, count):
    """Sends numbered turns over all four partitions. Returns their texts."""
    texts = [f"turn {number}" for number in range(first, first + count)]
    for partition in range(4):
        produce(kafka, map(said, texts[partition::4]), partition=partition)
    return texts


def changed(kafka, **settings):
    return kafka.model_copy(update=settings)


class Notebook:
    """A sink that writes down what it is given, unless it is down."""

    def __init__(self, down=False):
        self.rows, self.down, self.refusals = [], down, 0

    def __call__(self, rows):
        if self.down:
            self.refusals += 1
            raise TransientError("The owner is down.")
        self.rows += rows
        return IngestReport(accepted=len(rows))

    @property
    def texts(self):
        return [row.data["content"] for row in self.rows]


@pytest.fixture
def store(well):
    return lambda rows: ingest(well._services, rows, datetime.now(UTC))


@pytest.fixture
def admin(kafka):
    with closing(KafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers)) as client:
        yield client


def members(admin, kafka):
    group = admin.describe_groups([kafka.group])[kafka.group]
    stable = group["group_state"] == "Stable"
    return {member["member_id"] for member in group["members"]} if stable else set()


def test_plain_json_is_read_in_every_compression(kafka):
    codecs = [None, "gzip", "snappy", "lz4", "zstd"]
    # Long and repetitive, because a producer does not compress what would not shrink.
    texts = [f"{codec} Köln 猫 " * 200 for codec in codecs]
    for codec, text in zip(codecs, texts, strict=True):
        produce(kafka, [said(text)], compression_type=codec)
    sink = Notebook()
    assert lag(kafka) == 5
    assert drain(kafka, sink).accepted == 5
    assert sink.texts == texts
    assert lag(kafka) == 0
    assert drain(kafka, sink).accepted == 0


def test_poison_becomes_dead_letters_and_holds_up_nothing(kafka, well, store, caplog):
    caplog.set_level(logging.DEBUG)
    poison = {
        b"ZEBRA password=FAKE-pw-0000": "is not valid JSON",
        b'{"user_id": "u1", "content": "ZEBRA \xff"}': "is not UTF-8",
        None: "is a tombstone",
        b"": "is not valid JSON",
        b'["ZEBRA"]': "is not a JSON object",
        b"[" * 100_000: "is nested too deeply",
        b'{"user_id": "u2", "x": ' + b"[" * 400 + b"]" * 400 + b"}": "is nested deeper than 32",
        b'{"user_id": "u2", "content": "ZEBRA", "occurred_at": "soon"}': "occurred_at",
        b'{"content": "ZEBRA"}': "user_id",
    }
    produce(kafka, [*poison, said("I keep bees.")])
    report = drain(kafka, store)
    assert (report.accepted, report.rejected) == (1, len(poison))
    letters = {letter.place: letter for letter in well.dead_letters()}
    for offset, cause in enumerate(poison.values()):
        assert cause in letters[f"partition 0, offset {offset}"].cause
    assert [letter.scope.user_id for letter in letters.values() if letter.scope] == ["u2", "u2"]
    assert "FAKE-pw-0000" not in repr(letters)
    assert "ZEBRA" not in caplog.text + repr(report)
    drain(changed(kafka, group=f"{kafka.group}-again"), store)
    assert len(well.dead_letters()) == len(poison)


def test_redelivery_adds_nothing_whatever_the_batches(kafka, well, store):
    van = said("I drive a van.", event_id="e7")
    produce(kafka, [van, said("yes"), said("yes"), van], timestamp_ms=SENT_MS)
    first = drain(kafka, store)
    again = drain(changed(kafka, group=f"{kafka.group}-again", batch_size=1), store)
    assert (first.accepted, first.duplicates) == (3, 1)
    assert (again.accepted, again.duplicates, again.rejected) == (0, 4, 0)
    [fact] = well.facts(user_id="u1")
    assert list(fact.sources) == ["e7"]
    assert well.sources(fact.id, user_id="u1")[0].occurred_at == SENT_AT


def test_turns_of_one_millisecond_keep_their_order(kafka, well, store):
    users = [f"u{number}" for number in range(6)]
    moves = ["I live in Porto.", "I've moved to Ghent."]
    produce(kafka, [said(move, user) for user in users for move in moves], timestamp_ms=SENT_MS)
    drain(kafka, store)
    for user in users:
        assert [fact.object for fact in well.facts(user_id=user)] == ["Ghent"]


def test_recreated_topic_is_not_taken_for_a_redelivery(kafka, admin, store):
    produce(kafka, [said("I keep bees.")], timestamp_ms=SENT_MS)
    assert drain(kafka, store).accepted == 1
    admin.delete_topics([kafka.topic])
    wait_until(lambda: kafka.topic not in admin.list_topics())
    produce(kafka, [said("I play the oboe.")], timestamp_ms=SENT_MS)
    assert drain(kafka, store).accepted == 1


def test_consumer_that_misses_the_deletion_of_its_topic_reads_the_new_one_whole(kafka, admin):
    def busy_meanwhile(rows):
        if not sink.rows:
            admin.delete_topics([kafka.topic])
            wait_until(lambda: kafka.topic not in admin.list_topics())
            produce(kafka, map(said, new))
        return sink(rows)

    sink, new = Notebook(), [f"new {number}" for number in range(5)]
    produce(kafka, [said("old"), said("old")])
    with running(kafka, busy_meanwhile):
        wait_until(lambda: set(sink.texts) == {"old", *new})


@pytest.mark.parametrize("timestamp", [-1, 2**62])
def test_unusable_kafka_timestamp_leaves_the_time_to_the_store(timestamp):
    row = row_of(Message("topic", 0, 0, timestamp, b'{"userId": 7, "content": "hi"}'))
    assert row.problem is None
    assert row.data.keys() == {"event_id", "user_id", "content"}


def test_null_id_and_time_count_as_missing():
    value = json.dumps(said("hi", event_id=None, occurred_at=None)).encode()
    row = row_of(Message("topic", 0, 0, SENT_MS, value))
    assert row.data["event_id"]
    assert (row.data.get("occurred_at"), row.received_at) == (None, SENT_AT)


def test_aborted_transaction_is_passed_over(kafka):
    with KafkaProducer(
        bootstrap_servers=kafka.bootstrap_servers, transactional_id=kafka.topic
    ) as producer:
        producer.init_transactions()
        for text in ("kept", "aborted", "also kept", "aborted"):
            producer.begin_transaction()
            producer.send(kafka.topic, json.dumps(said(text)).encode(), partition=0).get(30)
            (producer.abort_transaction if text == "aborted" else producer.commit_transaction)()
    wait_until(lambda: lag(kafka) == 8)
    sink = Notebook()
    drain(kafka, sink, patience=20)
    assert sink.texts == ["kept", "also kept"]
    assert lag(kafka) == 0


KILLED_BEFORE_COMMIT = """
import os, signal, sys
from datetime import UTC, datetime
from lorewell import Lorewell
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.tasks.ingest.consume import drain
from lorewell.tasks.ingest.run import ingest

def sink(rows):
    ingest(Lorewell(sys.argv[1])._services, rows, datetime.now(UTC))
    os.kill(os.getpid(), signal.SIGKILL)

drain(read_kafka_settings(session_timeout=3), sink)
"""


def test_kill_between_store_and_commit_loses_and_doubles_nothing(kafka, home):
    produce(kafka, [said("I play the oboe."), said("I keep bees.", "u2")])
    command = [sys.executable, "-c", KILLED_BEFORE_COMMIT, home]
    killed = subprocess.run(command, env=os.environ | variables(kafka), timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert lag(kafka) == 2
    with Lorewell(home) as well:
        report = drain(kafka, lambda rows: ingest(well._services, rows, datetime.now(UTC)))
        assert report.duplicates > 0
        assert well.status().events == 2
        for user in ("u1", "u2"):
            assert [len(fact.sources) for fact in well.facts(user_id=user)] == [1]
    assert lag(kafka) == 0


def test_fault_in_the_sink_stops_the_run_and_commits_nothing(kafka):
    def broken(rows):
        raise OSError("No space left on device")

    produce(kafka, [said("hi")])
    with pytest.raises(OSError, match="No space"):
        drain(kafka, broken)
    assert lag(kafka) == 1


def test_outage_of_the_sink_is_waited_out_through_a_rebalance(kafka, admin):
    texts = spread(kafka, 0, 20)
    sink = Notebook(down=True)
    with running(kafka, sink) as shown:
        wait_until(lambda: sink.refusals)
        with running(kafka, sink):
            # The second can only join if the first, paused, is still polling.
            wait_until(lambda: len(members(admin, kafka)) == 2)
        assert shown[-1].waiting == "The owner is down."
        assert lag(kafka) == 20
        sink.down = False
        wait_until(lambda: shown[-1].lag == 0)
    assert sorted(sink.texts) == sorted(texts)
    assert shown[-1].waiting is None


def test_drain_gives_up_on_a_sink_that_stays_down(kafka):
    produce(kafka, [said("hi")])
    with pytest.raises(TransientError, match=r"at a lag of 1. The owner is down"):
        drain(kafka, Notebook(down=True), patience=2)
    assert lag(kafka) == 1


def test_two_consumers_share_the_topic_and_one_takes_over(kafka, admin):
    first, second = Notebook(), Notebook()
    with running(kafka, first):
        texts = spread(kafka, 0, 20)
        wait_until(lambda: len(first.rows) == 20)
        with running(kafka, second):
            wait_until(lambda: len(members(admin, kafka)) == 2)
            texts += spread(kafka, 20, 20)
            wait_until(lambda: len(first.rows) + len(second.rows) == 40)
        texts += spread(kafka, 40, 20)
        wait_until(lambda: lag(kafka) == 0)
    assert len(second.rows) == 10
    assert sorted(first.texts + second.texts) == sorted(texts)


HUGE = "HEAVY " * 5_000


class HeldNotebook(Notebook):
    """Takes as long over the user `heavy` as the test wants."""

    def __init__(self):
        super().__init__()
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self, rows):
        if any(row.data["user_id"] == "heavy" for row in rows):
            self.reached.set()
            self.released.wait(120)
        return super().__call__(rows)


def test_heavy_user_holds_up_nobody_and_no_commit_passes_their_messages(kafka, well):
    sink = HeldNotebook()
    produce(kafka, [said("before"), said(HUGE, "heavy"), said("beside")])
    with running(kafka, sink, offsets=well.advance_offsets) as shown:
        wait_until(lambda: sink.texts == ["before", "beside"])
        produce(kafka, [said("further", "heavy"), said("after")])
        produce(kafka, [said("elsewhere")], partition=1)
        wait_until(lambda: len(sink.rows) == 4 and lag(kafka) == 4)
        stored = well.advance_offsets(
            kafka.group, kafka.topic, [PartitionView(partition=0, start=0, committed=5)]
        )
        assert stored.offsets[0] == 1
        sink.released.set()
        wait_until(lambda: lag(kafka) == 0)
    assert sink.texts[4:] == [HUGE, "further"]
    assert shown[-1].report.accepted == 6


@pytest.mark.parametrize("reached", [nullcontext, over_http])
def test_user_whose_lock_is_held_elsewhere_holds_up_nobody(kafka, well, reached):
    def stored(user):
        return [event.content for event in store.user(Scope(user_id=user)).events()]

    store = well._services.store
    with (
        reached(well) as client,
        ThreadPoolExecutor(1) as other,
        running(kafka, client.ingest_rows, offsets=client.advance_offsets) as shown,
    ):
        with store.user_lock(Scope(user_id="busy")), store.user_lock(Scope(user_id="wrong")):
            # On a server, this write stands first in the user's line.
            other.submit(client.ingest, [said("by HTTP", "busy")])
            produce(kafka, [said("first", "busy")])
            wait_until(lambda: shown and shown[-1].lag == 1)
            produce(kafka, [said("bad", "wrong", role="nobody"), said("beside")])
            wait_until(lambda: stored("u1") == ["beside"])
            produce(kafka, [said("second", "busy"), said("after")])
            wait_until(lambda: stored("u1") == ["beside", "after"])
            assert lag(kafka) == 5
        wait_until(lambda: lag(kafka) == 0)
    assert [text for text in stored("busy") if text != "by HTTP"] == ["first", "second"]
    report = shown[-1].report
    assert (report.accepted, report.rejected, report.duplicates, report.put_off) == (4, 1, 0, ())


def test_consumer_reads_no_further_while_it_holds_too_much(kafka, monkeypatch):
    monkeypatch.setattr("lorewell.tasks.ingest.heavy_users.MAX_HELD_BYTES", 1_000)
    sink = HeldNotebook()
    produce(kafka, [said(HUGE, "heavy"), said("after")])
    with running(changed(kafka, batch_size=1), sink) as shown:
        wait_until(lambda: sink.reached.is_set() and len(shown) > 1)
        sink.released.set()
        wait_until(lambda: lag(kafka) == 0)
    assert sink.texts == [HUGE, "after"]


def test_drain_waits_for_a_heavy_user_beyond_its_patience(kafka, monkeypatch):
    sink, clock = HeldNotebook(), SimpleNamespace(now=0)

    def watch(progress):
        clock.now += 50 * sink.reached.is_set()
        if clock.now > 200:
            sink.released.set()

    monkeypatch.setattr(
        "lorewell.tasks.ingest.consume.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    produce(kafka, [said(HUGE, "heavy")])
    assert drain(kafka, sink, patience=60, watch=watch).accepted == 1


def test_heavy_user_is_tried_again_after_an_outage_and_a_fault_stops_the_run(kafka):
    produce(kafka, [said(HUGE, "heavy")])
    with pytest.raises(ZeroDivisionError):
        drain(kafka, lambda rows: 1 / 0)
    sink = Notebook(down=True)
    with running(kafka, sink):
        wait_until(lambda: sink.refusals > 1)
        assert lag(kafka) == 1
        sink.down = False
        wait_until(lambda: lag(kafka) == 0)
    assert set(sink.texts) == {HUGE}


def test_restore_loses_nothing_that_was_stored_beyond_a_heavy_message(kafka):
    sink = HeldNotebook()
    produce(kafka, [said(HUGE, "heavy"), said("beyond")])
    with running(kafka, sink):
        wait_until(lambda: sink.texts == ["beyond"] and sink.reached.is_set())
        sink.down = True
        sink.released.set()
        wait_until(lambda: sink.refusals > 1)
        sink.rows, sink.down = [], False
        wait_until(lambda: lag(kafka) == 0)
    assert set(sink.texts) == {HUGE, "beyond"}


def test_restore_just_after_a_heavy_message_is_stored_loses_nothing(kafka, well):
    def offsets(group, topic, views):
        if any(view.reached == 2 for view in views) and not restored:
            restored.append(sink.rows)
            sink.rows = []
            raise TransientError("The server is down.")
        return well.advance_offsets(group, topic, views)

    sink, restored = HeldNotebook(), []
    produce(kafka, [said(HUGE, "heavy"), said("beyond")])
    with running(kafka, sink, offsets=offsets):
        wait_until(lambda: sink.texts == ["beyond"])
        sink.released.set()
        wait_until(lambda: restored and lag(kafka) == 0)
    assert set(sink.texts) == {HUGE, "beyond"}


def test_drain_ends_although_messages_keep_coming(kafka):
    def busy(rows):
        produce(kafka, [said("more"), said("more")])
        return IngestReport(accepted=len(rows))

    produce(kafka, [said("hi")])
    assert drain(kafka, busy).accepted == 1


def test_absent_or_empty_topic_ends_at_once(kafka, admin):
    started = time.monotonic()
    assert drain(kafka, Notebook()) == IngestReport()
    assert kafka.topic not in admin.list_topics()
    admin.create_topics({kafka.topic: {"num_partitions": 2, "replication_factor": 1}})
    assert drain(kafka, Notebook()) == IngestReport()
    assert time.monotonic() - started < 10


def test_unreachable_broker_is_named_quickly_and_leaves_no_thread():
    threads = set(threading.enumerate())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        started = time.monotonic()
        with pytest.raises(TransientError, match=f"Kafka at {address} does not answer"):
            drain(settings_for(address, timeout=1), Notebook())
    assert time.monotonic() - started < 5
    assert set(threading.enumerate()) <= threads


def test_killed_broker_loses_nothing_and_failed_deliveries_are_reported(kafka, broker):
    sink, heard, own = Notebook(), [], kafka.model_dump(exclude_defaults=True)
    with (
        running(changed(kafka, timeout=2, session_timeout=3), sink) as shown,
        Publisher(**own) as patient,
        Publisher(**own, delivery_timeout=2, on_problem=heard.append) as hasty,
    ):
        before = [patient.publish(said("before")), hasty.publish(said("before"))]
        wait_until(lambda: len(sink.rows) == 2)
        assert patient.flush().delivered == hasty.flush().delivered == 1
        broker.kill()
        during, lost = patient.publish(said("during")), hasty.publish(said("ZEBRA"))
        failure = hasty.flush()
        wait_until(lambda: "does not answer" in (shown[-1].waiting or ""))
        broker.start()
        after = hasty.publish(said("after"))
        wait_until(lambda: {"during", "after"} <= set(sink.texts))
    assert (failure.failed, list(failure.problems)) == (1, heard)
    assert heard[0].event_id == lost
    assert "ZEBRA" not in repr(failure)
    assert {row.data["event_id"] for row in sink.rows} == {*before, during, after}
