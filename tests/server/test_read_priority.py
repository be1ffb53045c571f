"""Writes give way to a recall, but never for good. No test here measures a time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from lorewell.infra import read_priority

PATIENCE = 60


class WatchedCondition(threading.Condition):
    """Tells when a wait begins, and whether each ended by a wake-up or by its time limit."""

    def __init__(self):
        super().__init__()
        self.waiting, self.woken = threading.Event(), []

    def wait(self, timeout=None):
        self.waiting.set()
        self.woken.append(super().wait(timeout))
        return self.woken[-1]


@pytest.fixture
def condition(monkeypatch):
    monkeypatch.setattr(read_priority, "_changed", watched := WatchedCondition())
    return watched


@pytest.fixture
def writer():
    with ThreadPoolExecutor(1) as thread:
        yield thread


def test_write_waits_until_the_recall_ends(condition, writer, monkeypatch):
    monkeypatch.setattr(read_priority, "_MAX_WAIT_SECONDS", PATIENCE)
    with read_priority.urgent():
        write = writer.submit(read_priority.give_way)
        write.add_done_callback(lambda _: condition.waiting.set())
        assert condition.waiting.wait(PATIENCE)
        assert not write.done()
    write.result(PATIENCE)
    assert condition.woken == [True]


def test_nothing_waits_without_a_recall_and_a_recall_does_not_wait_for_itself(condition):
    read_priority.give_way()
    with read_priority.urgent():
        read_priority.give_way()
    assert condition.woken == []


def test_endless_recall_lets_a_write_go_on_and_spares_it_for_a_while(
    condition, writer, monkeypatch
):
    # A wait from 0 to 8 earns 2 without one: none at 9, and the next at 10.
    clock = iter([0, 8, 9, 10, 18])
    monkeypatch.setattr(read_priority, "time", SimpleNamespace(monotonic=clock.__next__))
    waited = []
    with read_priority.urgent():
        for _ in range(3):
            condition.waiting.clear()
            writer.submit(read_priority.give_way).result(PATIENCE)
            waited.append(condition.waiting.is_set())
    assert waited == [True, False, True]
