"""The loop of `lorewell chat`: reads lines from a terminal or a pipe, and prints the answers."""

import sys
from collections.abc import Iterator
from contextlib import suppress

import regex

from lorewell.agent.loop import Agent
from lorewell.schemas.api.agent import Run, ToolResult
from lorewell.schemas.errors import LorewellError

_HELP = "/undo takes back the model's last change. /quit or Ctrl-D leaves."
# Escape sequences, and the marks that make a terminal show text in another order.
_CONTROLS = regex.compile(r"[^\P{Cc}\n\t]|[\p{Cs}\u202a-\u202e\u2066-\u2069]")
_MAX_NOTE = 200


def converse(agent: Agent, *, show_thoughts: bool) -> None:
    """Answers go to stdout and the rest to stderr. An error ends the chat only if it is piped."""
    is_interactive = sys.stdin.isatty()
    if is_interactive:
        with suppress(ImportError):
            import readline  # noqa: F401 - Importing it gives `input` editing and history.
        _note(_HELP)
    changes: list[ToolResult] = []
    for line in _lines("> " if is_interactive else ""):
        try:
            if line == "/undo":
                _undo(agent, changes)
            else:
                run = agent.say(line)
                changes += run.changes
                _show(run, show_thoughts)
        except LorewellError as error:
            if not is_interactive:
                raise
            print(f"Error: {error}", file=sys.stderr)


def _lines(prompt: str) -> Iterator[str]:
    with suppress(EOFError, KeyboardInterrupt):
        while (line := input(prompt).strip()) != "/quit":
            if line:
                yield line


def _undo(agent: Agent, changes: list[ToolResult]) -> None:
    if changes:
        agent.tools.undo(changes[-1])
    _note(f"Undone: {changes.pop().call.name}" if changes else "Nothing to undo.")


def _show(run: Run, show_thoughts: bool) -> None:
    for step in run.steps:
        if step.thought and show_thoughts:
            print(_CONTROLS.sub("", step.thought), file=sys.stderr)
        for result in step.results:
            outcome = result.text if result.changed else result.status
            _note(f"{result.call.name[:40]} {result.call.arguments[:100]}: {outcome}")
    if run.answer is None:
        _note("The model gave no answer within its steps.")
    else:
        print(_CONTROLS.sub("", run.answer), flush=True)


def _note(text: str) -> None:
    print(f"· {' '.join(_CONTROLS.sub('', text).split())[:_MAX_NOTE]}", file=sys.stderr)
