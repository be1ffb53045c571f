"""Answers one event of Claude Code's hook protocol: JSON in, and JSON or nothing out."""

import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import Timeout

from lorewell.infra.directories import project_of
from lorewell.integrations.claude_code.context import marks, untold
from lorewell.integrations.claude_code.prompts import NoMemoryError, ask_for_prompt
from lorewell.integrations.claude_code.sessions import Session, Sessions

EVENTS = ("SessionStart", "UserPromptSubmit", "SessionEnd")

# Without -P, a module in the user's project could stand in for one of ours.
_PYTHON = (sys.executable, "-P", "-m")
_PACKAGE = "lorewell.integrations.claude_code"
_AT_START = "What did we work on last?"
_MAX_QUERY_CHARS = 20_000
_START_SECONDS = 10
"""How much longer than the hook's own timeout Claude Code is told to wait."""


@dataclass(frozen=True)
class Options:
    user: str
    home: Path
    project: str | None
    tenant: str
    budget: int
    timeout: float


def configuration(options: Options) -> str:
    """What the user adds to Claude Code's settings. It holds no key."""
    flags = (f"--{name}={value}" for name, value in asdict(options).items() if value is not None)
    command = shlex.join([*_PYTHON, _PACKAGE, *flags])
    handler = {"type": "command", "command": command, "timeout": options.timeout + _START_SECONDS}
    return json.dumps({"hooks": {event: [{"hooks": [handler]}] for event in EVENTS}}, indent=2)


def answer(options: Options) -> None:
    """Returns within the timeout whatever happens, and never tells the agent to stop."""
    call = _Call(options)
    # A daemon, so that neither a hung server nor a stdin that stays open can hold the process.
    thread = threading.Thread(target=call.run, daemon=True)
    thread.start()
    thread.join(options.timeout)
    if thread.is_alive():
        print(f"Lorewell did not answer within {options.timeout:g} s.", file=sys.stderr)
    elif call.problem:
        print(warning := f"Lorewell is not adding memories. {call.problem}", file=sys.stderr)
        if call.event == "SessionStart":  # The user is told once, and not with every prompt.
            print(json.dumps({"systemMessage": warning}))
    elif call.context:
        output = {"hookEventName": call.event, "additionalContext": call.context}
        print(json.dumps({"hookSpecificOutput": output}))
        with suppress(OSError):
            call.note_as_told()


class _Call:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.event = self.context = self.problem = ""

    def run(self) -> None:
        try:
            # Unbuffered, as Python aborts at exit if a thread still holds a buffer's lock.
            with open(0, "rb", buffering=0, closefd=False) as stdin:
                payload = json.loads(stdin.read())
            if (event := payload["hook_event_name"]) in EVENTS:
                self.event = event
                self._handle(payload)
        except NoMemoryError as error:
            self.problem = str(error)
        except Exception as error:  # noqa: BLE001 - Its message might quote the prompt.
            self.problem = f"The hook raised {type(error).__name__}."

    def note_as_told(self) -> None:
        told = (*self._session.told, *marks(self.context))
        self._sessions.keep_open(replace(self._session, told=told))

    def _handle(self, payload: Mapping[str, Any]) -> None:
        options = self._options
        sessions = Sessions(options.home.expanduser().absolute())
        session = _session_of(payload, options)
        if noted := sessions.noted(session):
            session = replace(session, project=noted.project, told=noted.told)
        if self.event == "SessionEnd":
            sessions.close(session)
            _start_worker(sessions)
            return
        if payload.get("source") == "compact":
            # What was told and said has left the context, and can now come back only by recall.
            sessions.make_due(session := replace(session, told=()))
        sessions.keep_open(session)
        _start_worker(sessions)
        query = _AT_START if self.event == "SessionStart" else payload["prompt"][:_MAX_QUERY_CHARS]
        scope = {"user_id": session.user_id, "tenant": session.tenant, "project": session.project}
        prompt = ask_for_prompt(sessions.home, options.budget, {"query": query, **scope})
        self._sessions, self._session = sessions, session
        # With no history, a prompt's messages are its blocks.
        blocks = [message["content"] for message in prompt["messages"]]
        headings = {rollup["heading"] for rollup in prompt["rollups"]}
        self.context = untold(blocks, headings, session.told)


def _session_of(payload: Mapping[str, Any], options: Options) -> Session:
    # `cwd` follows each `cd` of the agent.
    directory = os.environ.get("CLAUDE_PROJECT_DIR") or payload["cwd"]
    return Session(
        id=payload["session_id"],
        transcript=str(Path(payload["transcript_path"]).expanduser().absolute()),
        user_id=options.user,
        tenant=options.tenant,
        # Never none, which would recall from all projects.
        project=options.project or project_of(directory) or "/",
    )


def _start_worker(sessions: Sessions) -> None:
    """Unless one holds the lock. It gets none of our streams, or the agent would wait for it."""
    try:
        sessions.worker_lock.acquire(blocking=False)
    except Timeout:
        return
    sessions.worker_lock.release()
    with sessions.log.open("ab") as log:
        subprocess.Popen(
            [*_PYTHON, f"{_PACKAGE}.worker"],
            env=os.environ | {"LOREWELL_HOME": str(sessions.home)},
            cwd=sessions.home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
