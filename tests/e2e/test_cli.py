"""The commands, as a user runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import as_json, lorewell
from support.exports import conversation, message, zipped
from support.paths import ROOT
from support.talk import said

HISTORY = ROOT / "examples" / "history.jsonl"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """A store after the main job, and what the job printed."""
    home = tmp_path_factory.mktemp("store")
    talk = conversation("sums", message("tool", "42"))
    export = zipped(tmp_path_factory.mktemp("files") / "a.zip", {"conversations.json": [talk]})
    return home, lorewell(home, "run", HISTORY, export, "--user", "zebulon")


@pytest.mark.prefect
def test_main_job_is_calm(ran):
    _, done = ran
    assert (done.returncode, done.stderr.strip()) == (0, "")
    assert "12 accepted" in done.stdout
    assert "No sudden mass change" in done.stdout
    assert len(done.stdout.splitlines()) < 35


def test_prompt_shows_an_update_and_a_short_answer(home):
    lorewell(home, "ingest", HISTORY.with_name("update.jsonl"))
    facts = " ".join(fact["text"] for fact in as_json(home, "facts", "--user", "ben"))
    assert ("new.example" in facts, "old.example" in facts, "Basic" in facts) == (True, False, True)
    shown = lorewell(home, "prompt", "Send me the invoice", "--user", "ben").stdout
    assert "- [2026-03-09] User: Use ben@new.example from now on" in shown


@pytest.mark.prefect
def test_second_run_changes_nothing(ran):
    home, _ = ran
    before = lorewell(home, "export").stdout
    report = as_json(home, "run", HISTORY)
    assert (report["ingest"]["duplicates"], report["nightly"]["users"]) == (12, 0)
    assert lorewell(home, "export").stdout == before


@pytest.mark.prefect
def test_prefect_keeps_the_runs_and_none_of_users_text(ran):
    kept = b"".join(path.read_bytes() for path in Path(os.environ["PREFECT_HOME"]).glob("*.db*"))
    for recorded in (
        b"lorewell-nightly",
        b"deduplicate",
        b"No sudden mass change",
        b"skipped: tool",
    ):
        assert recorded in kept
    for private in (b"Tr0ub4dor", b"sesame", b"Ghent", b"zebulon"):
        assert private not in kept


def test_table_is_mapped_and_skips_are_shown(home, tmp_path):
    (table := tmp_path / "a.csv").write_text("From,Text\nCustomer,I keep bees.\n")
    done = lorewell(home, "ingest", table, "--user", "ana", "--column", "content=Text")
    assert "1 accepted" in done.stdout
    (chat := tmp_path / "a.json").write_text('[{"role": "system", "content": "Be kind."}]')
    assert "system prompt" in lorewell(home, "ingest", chat, "--user", "ana").stdout


@pytest.mark.prefect
def test_reading_commands_print_tables_and_json(ran):
    home, _ = ran
    best = as_json(home, "recall", "where do I live?", "--user", "ana")["items"][0]
    assert ("Ghent" in best["text"], best["sources"], best["weak"]) == (True, ["e9"], False)
    then = as_json(home, "facts", "--user", "ana", "--as-of", "2025-07-01")
    assert [fact["object"] for fact in then if fact["predicate"] == "lives_in"] == ["Porto"]
    assert "superseded" in lorewell(home, "facts", "--user", "ana", "--history").stdout
    assert as_json(home, "status")["events"] == 12


def test_users_text_cannot_drive_the_terminal(home, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(
        json.dumps(said("2026-03-02", "[bold]bees[/nope] :smile:", event_id="e\x1b[2J"))
    )
    lorewell(home, "ingest", path)
    shown = lorewell(home, "recall", "bees", "--user", "u1").stdout
    assert "[bold]bees[/nope] :smile:" in shown
    assert "\x1b" not in shown


def test_rejected_rows_are_listed_and_can_be_discarded(home, tmp_path):
    (path := tmp_path / "a.csv").write_text("user_id,content,role\nu1,hello,wizard\n")
    assert lorewell(home, "ingest", path).returncode == 1
    [letter] = as_json(home, "dead-letters")
    assert (letter["source"], letter["place"]) == ("a.csv", "line 2")
    assert as_json(home, "replay")["rejected"] == 1
    lorewell(home, "replay", letter["id"], "--discard")
    assert as_json(home, "dead-letters") == []


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["facts", "--user", ""], {}, "user_id"),
        (["status"], {"LOREWELL_SHARDS": "many"}, "shards"),
        (["ingest", __file__], {}, ".jsonl"),
        (["import", HISTORY], {}, "not a Lorewell export"),
    ],
)
def test_mistake_gets_a_message_and_no_traceback(home, arguments, variables, message):
    done = lorewell(home, *arguments, **variables)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_help_loads_no_heavy_library():
    heavy = "{'duckdb', 'faiss', 'numpy', 'polars', 'prefect', 'pydantic'}"
    code = f"import sys, lorewell.cli; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
