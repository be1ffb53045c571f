"""A user whose write is held up delays nobody else. No test here measures a time."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from lorewell import Lorewell
from lorewell.infra import write_priority
from lorewell.infra.embeddings import onnx_encoder
from lorewell.schemas.api.sharding import bucket_of
from lorewell.schemas.errors import RateLimitError
from lorewell.schemas.events.event import Scope
from lorewell.server import routes

from support.broker import wait_until
from support.servers import over_http
from support.talk import HeldEncoder, said

PATIENCE = 60
HUGE = "HEAVY " * 5_000


def turn(user, text="I live in Porto.", **fields):
    return said("2026-03-02", text, user_id=user, **fields)


def bucket(user):
    return bucket_of(Scope(user_id=user).key)


@pytest.fixture
def encoder():
    return HeldEncoder()


@pytest.fixture
def store(home, encoder, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)  # The server then works on two writes at once.
    with Lorewell(home, shards=1, encoder=encoder) as opened:
        yield opened


@pytest.fixture
def arrived(monkeypatch):
    """Grows by one with each call that reaches the server."""
    calls, work = [], routes._work
    monkeypatch.setattr(routes, "_work", lambda *given: (calls.append(1), work(*given))[1])
    return calls


@contextmanager
def held_up(well, encoder, user="heavy"):
    """While the user's huge event is being stored. Yields a way to call on another thread."""
    with ThreadPoolExecutor(16) as pool:
        try:
            huge = pool.submit(well.ingest, [turn(user, HUGE)])
            assert encoder.reached.wait(PATIENCE)
            yield pool.submit
        finally:
            encoder.released.set()
        assert huge.result().accepted == 1


def test_user_of_the_same_bucket_does_not_wait(store, encoder):
    neighbour = next(f"u{n}" for n in count() if bucket(f"u{n}") == bucket("heavy"))
    with held_up(store, encoder) as meanwhile:
        assert meanwhile(store.ingest, [turn(neighbour)]).result(PATIENCE).accepted == 1


@pytest.mark.parametrize("company", [[], [turn("cy")]], ids=["alone", "with another user"])
def test_further_turns_of_a_heavy_user_hold_up_nobody(store, encoder, arrived, company):
    with over_http(store) as well, held_up(well, encoder) as meanwhile:
        further = [
            meanwhile(well.ingest, [turn("heavy", f"Note {n}."), *company]) for n in range(4)
        ]
        further.append(meanwhile(well.add, "I keep bees.", user_id="heavy"))
        wait_until(lambda: len(arrived) == 6)
        for user in ("ana", "cy"):
            assert meanwhile(well.ingest, [turn(user, "Hi.")]).result(PATIENCE).accepted == 1
        assert not any(call.done() for call in further)
    assert all(call.result() for call in further)


def test_several_heavy_users_hold_up_nobody(store, encoder, arrived):
    with over_http(store) as well, held_up(well, encoder) as meanwhile:
        others = [meanwhile(well.ingest, [turn(f"heavy-{n}", HUGE)]) for n in range(3)]
        wait_until(lambda: len(arrived) == 4)
        assert meanwhile(well.ingest, [turn("ana")]).result(PATIENCE).accepted == 1
    assert [call.result().accepted for call in others] == [1, 1, 1]


def test_writes_that_wait_for_an_erasure_or_a_backfill_hold_up_nobody(store, arrived):
    users, lock = ("a", "b"), store._services.store.user_lock
    with over_http(store) as well, ThreadPoolExecutor() as pool:
        with lock(Scope(user_id="a")), lock(Scope(user_id="b")):
            waiting = [pool.submit(well.ingest, [turn(user)]) for user in users]
            wait_until(lambda: len(arrived) == 2)
            assert pool.submit(well.ingest, [turn("ana")]).result(PATIENCE).accepted == 1
        assert [call.result().accepted for call in waiting] == [1, 1]


def test_flood_from_one_user_is_refused_to_that_user_alone(store, encoder, arrived, monkeypatch):
    monkeypatch.setattr("lorewell.server.write_queue.MOST_OF_ONE_USER", 2)
    with over_http(store) as well, held_up(well, encoder) as meanwhile:
        meanwhile(well.ingest, [turn("heavy")])
        wait_until(lambda: len(arrived) == 2)
        with pytest.raises(RateLimitError, match="This user"):
            meanwhile(well.ingest, [turn("heavy", "More.")]).result(PATIENCE)
        assert well.ingest([turn("ana")]).accepted == 1
        assert well.ingest([turn("heavy", tenant="other")]).accepted == 1


def test_only_a_heavy_write_pauses_its_encoding_for_light_ones(home, monkeypatch):
    class Watched(threading.Condition):
        def wait(self, timeout=None):
            pauses.append(timeout)
            return super().wait(timeout)

    pauses = []
    monkeypatch.setattr(write_priority, "_changed", Watched())
    monkeypatch.setattr(write_priority, "_light", 1)  # Another user's write that never ends.

    def passages(number):
        return "\n\n".join(f"Shelf {number}-{n} holds jam. " * 25 for n in range(number))

    with Lorewell(home, shards=1) as store, over_http(store) as well:
        assert well.ingest([turn("ana", passages(10))]).episodes >= 8
        assert not pauses
        episodes = well.ingest([turn("ana", passages(40))]).episodes
        assert len(pauses) >= episodes / 2
        pauses.clear()
        # As a consumer sends them: many turns, which are extracted on several threads.
        turns = [turn("ben", text) for text in passages(41).split("\n\n")]
        passes = []
        monkeypatch.setattr(onnx_encoder, "give_way", lambda: passes.append(1))
        well.ingest(turns)
        assert len(pauses) >= len(passes) >= len(turns)
