"""`lorewell hook`, run by a shell on payloads that follow Claude Code's published protocol."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from lorewell import Lorewell
from lorewell.core.prompt.block_tags import CLOSE, OPEN
from lorewell.integrations.claude_code.context import marks, untold
from lorewell.integrations.claude_code.sessions import IDLE_SECONDS, Sessions

from support.chatting import ANA, introduce, logged, nobody_there
from support.commands import lorewell
from support.examples import EXAMPLES
from support.servers import free_port, served

KEY = "Where is the spare key of the shed?"
PATIENT = "--user ana --timeout 120"
HOOK = f"{shlex.quote(sys.executable)} -m lorewell.cli hook"


@pytest.fixture(autouse=True)
def _own_account(tmp_path, home, monkeypatch):
    """No real agent's variables reach a hook, and no worker outlives its test."""
    for name in [name for name in os.environ if name.startswith("CLAUDE")]:
        monkeypatch.delenv(name)
    yield
    for folder in home.glob("hooks/*"):
        for left in (*folder.glob("*.open"), *folder.glob("*.due")):
            left.unlink(missing_ok=True)
    wait_for_the_worker(home)


class Conversation:
    """Plays Claude Code's part: writes a transcript, and runs the hook at each event."""

    def __init__(self, tmp_path, project, command=f"{HOOK} {PATIENT}"):
        self.id, self.command, self.directory = str(uuid4()), command, tmp_path / project
        self.transcript = tmp_path / f"{self.id}.jsonl"
        self.directory.mkdir(parents=True, exist_ok=True)

    def run(self, event, **fields):
        common = {"session_id": self.id, "transcript_path": str(self.transcript)}
        payload = common | {"cwd": str(self.directory), "hook_event_name": event} | fields
        done = subprocess.run(
            self.command,
            shell=True,
            input=json.dumps(payload),
            cwd=self.directory,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    def context(self, event, **fields):
        done = self.run(event, **fields)
        assert not done.stderr
        if not done.stdout:
            return ""
        [(name, output)] = json.loads(done.stdout).items()
        assert (name, output["hookEventName"]) == ("hookSpecificOutput", event)
        return output["additionalContext"]

    def start(self, source="startup"):
        return self.context("SessionStart", source=source, model="a-model")

    def ask(self, prompt):
        return self.context("UserPromptSubmit", prompt=prompt, permission_mode="default")

    def end(self):
        assert self.context("SessionEnd", reason="prompt_input_exit") == ""

    def write(self, role, content):
        line = {"type": role, "uuid": str(uuid4()), "parentUuid": None, "sessionId": self.id}
        line |= {"cwd": str(self.directory), "message": {"role": role, "content": content}}
        earlier = self.transcript.read_text() if self.transcript.exists() else ""
        line["timestamp"] = f"2026-03-02T09:{len(earlier.splitlines()):02}:00.000Z"
        self.transcript.write_text(earlier + json.dumps(line) + "\n")


def command_in(settings):
    hooks = json.loads(settings)["hooks"]
    assert [*hooks] == ["SessionStart", "UserPromptSubmit", "SessionEnd"]
    [command] = {handler["command"] for [event] in hooks.values() for handler in event["hooks"]}
    return command


def printed_command(home):
    return command_in(lorewell(home, "hook", "--config", *PATIENT.split()).stdout)


def wait_until(is_done):
    deadline = time.monotonic() + 180
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def wait_until_published(home):
    wait_until(lambda: not any(home.glob("hooks/*/*.due")))


def wait_for_the_worker(home):
    def runs_there(process):
        return (process.info["cwd"], process.info["status"] != "zombie") == (str(home), True)

    wait_until(lambda: not any(map(runs_there, psutil.process_iter(["cwd", "status"]))))


def talk(well):
    return [event["content"] for event in logged(well)]


def test_session_is_remembered_in_the_next_with_no_server_running(tmp_path, home, monkeypatch):
    command = printed_command(home)
    assert not home.exists()
    monkeypatch.delenv("LOREWELL_HOME")

    first = Conversation(tmp_path, "shop", command)
    impostor = first.directory / "filelock.py"
    impostor.write_text("raise SystemExit(2)")
    assert first.start() == ""
    first.write("user", "I'm allergic to sesame.")
    first.write("user", "We deploy the storefront with Capistrano.")
    first.write("user", [{"type": "tool_result", "tool_use_id": "t", "content": "I live in Oslo."}])
    first.write("assistant", [{"type": "text", "text": "Noted."}])
    written = first.transcript.read_bytes()
    first.end()
    wait_until_published(home)

    told = {}
    for project in ("shop", "other/shop"):
        later = Conversation(tmp_path, project, command)
        at_start = later.start()
        assert "sesame" in at_start
        told[project] = at_start + later.ask("How do we deploy the storefront?")
        later.end()
    assert ("Capistrano" in told["shop"], "Capistrano" in told["other/shop"]) == (True, False)

    wait_for_the_worker(home)
    with Lorewell(home) as well:
        assert (len(talk(well)), well.dead_letters()) == (3, [])
        places = {(it["project"], it["session_id"]) for it in logged(well)}
        assert places == {(str(first.directory), first.id)}
    assert (first.transcript.read_bytes(), [*first.directory.iterdir()]) == (written, [impostor])
    assert [it.name for it in home.glob("hooks/*/*") if it.stat().st_size] == []


def test_line_is_told_once_until_a_compaction_which_publishes_the_session(tmp_path, home, well):
    command = command_in((EXAMPLES / "claude_code_settings.json").read_text())
    introduce(well)
    path = shlex.quote(str(Path(sys.executable).parent))
    session = Conversation(tmp_path, "shop", f"PATH={path} {command} {PATIENT}")
    with served(well):
        told = session.ask(KEY)
        assert ("sesame" in told, "flowerpot" in told) == (True, True)
        assert session.ask(KEY) == ""
        assert "sesame" not in "".join(it.read_text() for it in home.glob("hooks/*/*"))

        session.write("user", "I keep bees.")
        assert "sesame" in session.start("compact")
        wait_until_published(home)
        session.write("user", "I keep hens.")
        session.end()
        wait_for_the_worker(home)
    assert sorted(talk(well)) == sorted([*ANA, "I keep bees.", "I keep hens."])


def test_outage_is_told_at_the_start_and_the_session_waits_for_the_server(
    tmp_path, home, monkeypatch
):
    session, port = Conversation(tmp_path, "shop"), free_port()
    with Lorewell(tmp_path / "far", shards=1) as far:
        monkeypatch.setenv("LOREWELL_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("LOREWELL_API_KEY", far.create_key(["read", "publish"]).secret)
        warning = json.loads(session.run("SessionStart", source="startup").stdout)
        assert [*warning] == ["systemMessage"]
        assert str(port) in warning["systemMessage"]
        assert session.run("UserPromptSubmit", prompt="I keep bees.").stdout == ""

        # It is killed, so it never ends.
        session.write("user", "I keep bees.")
        long_ago = time.time() - IDLE_SECONDS - 1
        for path in (session.transcript, *home.glob("hooks/*/*.open")):
            os.utime(path, (long_ago, long_ago))
        wait_until(lambda: "tried again" in Sessions(home).log.read_text())
        with served(far, port=port):
            wait_until_published(home)
            assert "bees" in Conversation(tmp_path, "shop").ask("What do I keep?")
        assert talk(far) == ["I keep bees."]
    assert not any(home.glob("*.duckdb"))


def test_server_that_hangs_holds_no_prompt(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("LOREWELL_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        session = Conversation(tmp_path, "shop", f"{HOOK} --timeout 1")
        done = session.run("UserPromptSubmit", prompt=KEY)
    assert (done.stdout, done.stderr) == ("", "Lorewell did not answer within 1 s.\n")


@pytest.mark.parametrize(
    "given",
    ["", "sesame", '["sesame"]', '{"hook_event_name": "UserPromptSubmit", "prompt": "sesame"}'],
)
def test_payload_that_cannot_be_read_fails_nothing(given):
    done = subprocess.run(
        f"{HOOK} {PATIENT}", shell=True, input=given.encode(), capture_output=True
    )
    assert (done.returncode, done.stdout, b"sesame" in done.stderr) == (0, b"", False)


def test_other_event_is_ignored_and_a_wrong_option_is_no_veto(tmp_path, home):
    assert Conversation(tmp_path, "shop").context("PreToolUse", tool_name="Bash") == ""
    assert not home.exists()
    for command in (HOOK, printed_command(home)):
        done = subprocess.run(f"{command} --budget=many", shell=True, capture_output=True)
        assert (done.returncode, b"budget" in done.stderr) == (1, True)


def test_hook_loads_nothing_heavy(tmp_path, home, monkeypatch):
    command = printed_command(home).replace(" -m ", " -X importtime -m ")
    with nobody_there() as url:
        monkeypatch.setenv("LOREWELL_URL", url)
        done = Conversation(tmp_path, "shop", command).run("UserPromptSubmit", prompt=KEY)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lorewell.integrations.claude_code.hook" in loaded
    assert loaded.isdisjoint({"duckdb", "httpx2", "numpy", "polars", "pydantic", "typer"})


def test_context_is_short_enough_to_be_shown_whole():
    lines = [f"- [2026-03-02] User: Hive {n} {'hums ' * 50}" for n in range(60)]
    context = untold(["\n".join([OPEN, "Memories:", *lines, CLOSE])], (), ())
    assert 9_000 < len(context) <= 10_000
    assert context.startswith(f"{OPEN}\nMemories:\n- ")
    assert context.endswith(f"{lines[-1]}\n{CLOSE}")


def test_list_is_told_whole_though_its_lines_were_told_before():
    listed = ["Shopping list:", "- [2026-03-02] milk", "- [2026-03-02] eggs"]
    block = "\n".join([OPEN, "Memories:", "- [2026-03-01] User: Hi.", *listed, CLOSE])
    assert untold([block], {listed[0]}, marks(block)) == "\n".join([OPEN, *listed, CLOSE])
