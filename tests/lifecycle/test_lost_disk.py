"""Restoring into an empty folder: nothing erased or revoked returns, and nothing sent is lost."""

import json
import shutil
from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from typer.testing import CliRunner

from lorewell import InvalidInputError, Lorewell, TransientError
from lorewell.cli import app
from lorewell.infra.store.repair import rebuild_control
from lorewell.tasks.ingest.consume import drain, lag

from support.broker import produce, running, variables, wait_until
from support.disk import on_disk, uncompressed  # noqa: F401
from support.servers import free_port, served
from support.talk import BagEncoder, said

pytest_plugins = ["support.broker"]

PORTO = said("2026-03-01", "I live in Porto.", session_id="s1")
ZEBRA = said("2026-03-02", "I love ZEBRA-7731.", user_id="u2")
BEES = said("2026-03-09", "I keep bees.", session_id="s2")


def open_well(home):
    return Lorewell(home, shards=1, encoder=BagEncoder())


def catch_up(kafka, well):
    return drain(kafka, well.ingest_rows, offsets=well.advance_offsets)


def stored(well):
    _, *users = map(json.loads, well.export_lines())
    return sorted(event["content"] for user in users for event in user["events"])


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


@pytest.fixture
def configured(kafka, monkeypatch):
    """Kafka's settings, also in the environment of the store."""
    for name, value in variables(kafka).items():
        monkeypatch.setenv(name, value)
    return kafka


@pytest.mark.usefixtures("uncompressed")
@pytest.mark.parametrize("forgotten_at_first", [False, True])
def test_receipts_erase_again(home, copy, forgotten_at_first):
    with open_well(home) as well:
        well.ingest([PORTO, ZEBRA, BEES])
        well.grant("family", user_id="u2")
        well.ingest([said("2026-03-03", "We love ZEBRA-7731.", user_id="u2", space="family")])
        well.backup(copy)
        receipts = [well.erase(user_id="u2"), well.erase(user_id="u1", session_id="s2")]
    assert "u2" not in receipts[0].model_dump_json()
    shutil.rmtree(home)
    if forgotten_at_first:
        assert Lorewell.restore(copy, home).erasures_from == ()
    report = Lorewell.restore(copy, home, receipts=receipts)
    assert (report.erased_again, report.erasures_from[-1]) == (3, "receipts")
    assert on_disk(copy, "ZEBRA")
    assert on_disk(home, "ZEBRA") == []
    with open_well(home) as well:
        assert (stored(well), well.grants()) == (["I live in Porto."], [])
        assert well.ingest([ZEBRA, BEES]).erased == 2


def test_command_takes_files_and_folders_of_receipts_and_warns_without_any(home, copy, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, [*map(str, words)], env={"LOREWELL_HOME": str(home)})

    with open_well(home) as well:
        well.ingest([PORTO, ZEBRA, BEES])
        well.backup(copy)
    (kept := tmp_path / "receipts").mkdir()
    (kept / "u2.json").write_text(run("erase", "--user", "u2", "--yes", "--json").stdout)
    (last := tmp_path / "u1.json").write_text(
        run("erase", "--user", "u1", "--yes", "--json").stdout
    )
    shutil.rmtree(home)
    assert "--receipts" in run("restore", copy).output
    shutil.rmtree(home)
    output = run("restore", copy, "--receipts", kept, "--receipts", last).output
    assert ("without 3 erased" in output, "--receipts" in output) == (True, False)


def test_receipt_that_cannot_erase_again_is_refused(home, copy, tmp_path):
    with open_well(home) as well:
        well.ingest([ZEBRA])
        well.backup(copy)
        receipt = well.erase(user_id="u2")
    for text in ("Erased the user.", receipt.model_dump_json(exclude={"tombstones"})):
        (tmp_path / "receipt.json").write_text(text)
        with pytest.raises(InvalidInputError, match="receipt"):
            Lorewell.restore(copy, tmp_path / "new", receipts=[tmp_path / "receipt.json"])
    assert not list((tmp_path / "new").glob("*.duckdb"))


def test_one_restore_recovers_events_erasures_and_revocations_from_kafka(configured, home, copy):
    produce(configured, [PORTO, ZEBRA])
    with open_well(home) as well:
        catch_up(configured, well)
        key = well.create_key("read").key
        for member in ("ben", "eva"):
            well.grant("family", user_id=member)
        well.backup(copy)
        produce(configured, [BEES, said("2026-03-09", "I ride a zebra.", user_id="u2")])
        produce(configured, [said("2026-03-09", "I play the oboe.", user_id="u3")], partition=1)
        catch_up(configured, well)
        assert not well.erase(user_id="u2").awaits_kafka
        well.revoke_key(key.id)
        well.revoke("family", user_id="ben")
        before = stored(well), well.keys(), well.grants()
    shutil.rmtree(home)
    assert Lorewell.restore(copy, home).erasures_from == ("Kafka",)
    with open_well(home) as well:
        report = catch_up(configured, well)
        assert (report.accepted, report.erased, report.duplicates, report.lost) == (2, 1, 1, 0)
        assert (stored(well), well.keys(), well.grants()) == before
    assert lag(configured) == 0
    with closing(KafkaAdminClient(bootstrap_servers=configured.bootstrap_servers)) as admin:
        assert f"{configured.topic}.erasures" in admin.list_topics()


@pytest.mark.parametrize("restored_before", [False, True])
def test_backup_from_before_a_repair_finds_later_erasures(configured, home, copy, restored_before):
    with open_well(home) as well:
        well.ingest([PORTO, ZEBRA])
        well.backup(copy)
    if restored_before:
        shutil.rmtree(home)
        open_well(home).close()
        Lorewell.restore(copy, home)
    (home / "control.duckdb").unlink()
    rebuild_control(home, 1)
    with open_well(home) as well:
        well.erase(user_id="u2")
    shutil.rmtree(home)
    assert Lorewell.restore(copy, home).erased_again == 1


def test_consumer_that_runs_through_a_restore_goes_back_by_itself(kafka, home, copy):
    port = free_port()
    with open_well(home) as well:
        well.backup(copy)
    with (
        Lorewell(f"http://127.0.0.1:{port}") as remote,
        running(kafka, remote.ingest_rows, offsets=remote.advance_offsets),
    ):
        with open_well(home) as well, served(well, port=port):
            produce(kafka, [PORTO, BEES])
            wait_until(lambda: lag(kafka) == 0)
        shutil.rmtree(home)
        Lorewell.restore(copy, home)
        with open_well(home) as well, served(well, port=port):
            wait_until(lambda: well.status().events == 2)


def test_another_deployments_erasures_are_not_applied(configured, home, copy, tmp_path):
    with open_well(home) as well, open_well(tmp_path / "staging") as staging:
        well.ingest([ZEBRA])
        well.backup(copy)
        staging.erase(user_id="u2")
    assert Lorewell.restore(copy, tmp_path / "new").events == 1


def test_erasure_does_not_wait_for_a_broker_and_reaches_it_later(configured, home, copy):
    with open_well(home) as well:
        well.ingest([ZEBRA])
        well.backup(copy)
    with pytest.MonkeyPatch.context() as outage:
        outage.setenv("LOREWELL_KAFKA_BOOTSTRAP_SERVERS", f"127.0.0.1:{free_port()}")
        outage.setenv("LOREWELL_KAFKA_TIMEOUT", "1")
        with open_well(home) as well:
            assert (well.erase(user_id="u2").awaits_kafka, stored(well)) == (True, [])
        with pytest.raises(TransientError, match="erased since"):
            Lorewell.restore(copy, home.with_name("blind"))
    with open_well(home) as well, served(well):
        wait_until(lambda: Lorewell.restore(copy, home.with_name("new")).events == 0)
