"""The commands beside a real owner's process, and beside Kafka."""

import json
import os
import resource
import signal
from contextlib import closing

import httpx2
import pytest

from lorewell import DiskFullError, Lorewell, TransientError
from lorewell.cli.stack import LOREWELL
from lorewell.infra.processes import Child
from lorewell.tasks.ingest.consume import drain, lag

from support.broker import produce, variables, wait_until
from support.commands import as_json, lorewell
from support.fake_llm import FakeLLM, fact, knowing
from support.servers import OwnerProcess, as_owner, free_port, served
from support.talk import BagEncoder, about, only, said

pytest_plugins = ["support.broker"]

BEES = said("2026-03-02", "I keep bees.")


def test_commands_go_through_the_server_and_open_the_store_once_it_is_dead(home, tmp_path):
    with OwnerProcess(home) as owner:
        secret = lorewell(home, "keys", "create", "--role", "publish", "--tenant", "a").stdout
        with Lorewell(owner.url, api_key=secret.strip()) as product:
            assert product.ingest([BEES]).accepted == 1
        assert "bees" in only(as_json(home, "facts", "--user", "u1", "--tenant", "a"))["text"]
        assert (home / "owner.key").stat().st_mode & 0o077 == 0
        elsewhere = lorewell(tmp_path / "other", "status", LOREWELL_URL=owner.url)
        assert (elsewhere.returncode, "LOREWELL_API_KEY" in elsewhere.stderr) == (1, True)
        assert "already open" in lorewell(home, "serve", "--port", "0").stderr
        owner.kill()
    assert as_json(home, "status")["events"] == 1


def test_command_moves_a_shard_to_a_server_that_has_joined(home, tmp_path):
    with Lorewell(home, shards=2) as well:
        key = well.create_key("admin", tenant=None).secret
        with (
            served(well) as url,
            OwnerProcess(tmp_path / "b", "--join", url, LOREWELL_API_KEY=key) as joined,
        ):
            moved = lorewell(home, "shards", "move", 1, "--to", joined.url, LOREWELL_API_KEY=key)
            assert moved.returncode == 0, moved.stderr
            listed = lorewell(home, "shards", "list", "--json", LOREWELL_API_KEY=key).stdout
            assert joined.stop() == 0
    held = {owner: each["held"] for owner, each in json.loads(listed).items()}
    assert held == {url: [0], joined.url: [1]}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_full_disk_is_a_clear_error_and_loses_nothing_acknowledged(home):
    """A limit on the size of the owner's files stands in for the disk."""
    batches = ([said("2026-03-02", f"note {n} " * 500, role="system")] for n in range(10_000))
    acknowledged = []

    def fill():
        for batch in batches:
            well.ingest(batch)
            acknowledged.extend(batch)

    def health():
        return httpx2.get(f"{owner.url}/v1/health", headers=as_owner(home), trust_env=False).json()

    with OwnerProcess(home, LOREWELL_SHARDS="1") as owner, Lorewell(owner.url) as well:
        resource.prlimit(owner.pid, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        with pytest.raises(DiskFullError, match="disk is full"):
            fill()
        assert "disk is full" in only(health()["problems"])
        resource.prlimit(owner.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (well.ingest([BEES]).accepted, health()["status"]) == (1, "ok")
        owner.kill()
        owner.start()
        assert well.ingest(acknowledged).duplicates == len(acknowledged) > 0


def test_consumer_with_no_server_opens_the_store_and_ends_cleanly(home, kafka, tmp_path):
    produce(kafka, [BEES | {"occurred_at": "01/02/2026"}])
    own = os.environ | variables(kafka) | {"LOREWELL_HOME": str(home)}
    with Child("consumer", [*LOREWELL, "consume", "--date-order", "dmy"], own, tmp_path) as child:
        child.wait_until(lambda: lag(kafka) == 0)
        os.kill(child.pid, signal.SIGINT)
        child.finish()
    assert "1 accepted" in child.log.read_text()
    with Lorewell(home) as well:
        assert about("bees", well).first_seen.month == 2


def test_publish_fails_when_kafka_is_out_of_reach(home, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps(BEES))
    nowhere = {"LOREWELL_KAFKA_BOOTSTRAP_SERVERS": f"127.0.0.1:{free_port()}"}
    done = lorewell(home, "publish", path, LOREWELL_KAFKA_TIMEOUT="1", **nowhere)
    assert (done.returncode, "does not answer" in done.stderr) == (1, True)


def test_nothing_is_lost_or_stuck_through_an_outage_a_crash_and_a_restart(home, kafka):
    good = knowing(
        fact("the oboe", "plays_for", "an orchestra", "User plays the oboe."),
        fact("I keep bees", "has", "bees", "User keeps bees."),
    )
    llm_is_up, tries = [], []

    def answer(request):
        if not llm_is_up:
            return 503
        if any("poison" in turn for turn in request.turns):
            tries.append(request)
            return "no JSON here"
        return good(request)

    def crash_before_the_offsets(rows):
        remote.ingest_rows(rows)
        raise KeyboardInterrupt

    def states(wait=0):
        return [
            remote.write_status(each["event_id"], user_id=each["user_id"], wait=wait).state
            for each in events
        ]

    def open_store():
        options = {"llm_url": llm.url, "llm_model": "fake", "llm_retries": 0}
        return Lorewell(home, encoder=BagEncoder(), llm_interval=0.05, port=port, **options)

    def health():
        return httpx2.get(f"{url}/v1/health", headers=as_owner(home), trust_env=False).json()

    events = [
        said("2026-03-02", "I play the oboe.", event_id="e1"),
        said("2026-03-02", "I like poison ivy.", event_id="e2", user_id="u3"),
        said("2026-03-02", "I keep bees.", event_id="e3", user_id="u2"),
    ]
    produce(kafka, events)
    url = f"http://127.0.0.1:{(port := free_port())}"
    with FakeLLM(answer) as llm, closing(Lorewell(url)) as remote:
        with open_store() as well, served(well, port=port):
            with pytest.raises(KeyboardInterrupt):
                drain(kafka, crash_before_the_offsets)
            wait_until(lambda: len(llm.chats) > 4 and health()["status"] == "degraded")
            assert (states(), health()["store"]["llm_queue"]) == (["stored"] * 3, 3)
        with pytest.raises(TransientError, match="stuck"):
            drain(kafka, remote.ingest_rows, patience=1)
        llm_is_up.append(True)
        with open_store() as well, served(well, port=port):
            assert states(wait=60) == ["done", "failed", "done"]
            assert drain(kafka, remote.ingest_rows).duplicates == 3
            assert about("bees", remote, "u2").sources == ("e3",)
            wait_until(lambda: health()["status"] == "ok")
            assert (health()["store"]["dead_letters"], len(tries) < 20) == (1, True)
            assert remote.replay(only(remote.dead_letters()).id).accepted == 1
