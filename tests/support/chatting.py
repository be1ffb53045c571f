"""Replies with tool calls or in a stream, for the scripted server, and a user worth recalling."""

import json
import socket
from contextlib import contextmanager

from support.fake_llm import Reply
from support.talk import said

ANA = [
    "I live in Ghent.",
    "I'm allergic to sesame.",
    "Always answer in short sentences.",
    "The spare key of the shed is under the blue flowerpot, behind the rain barrel.",
]


def introduce(well, user_id="ana", turns=ANA):
    well.ingest(
        said(f"2026-03-{day:02}T09:00Z", text, user_id=user_id) for day, text in enumerate(turns, 1)
    )


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def logged(well, user_id="ana"):
    """The user's events, oldest first."""
    _, *users = map(json.loads, well.export_lines())
    events = [event for row in users for event in row["events"] if event["user_id"] == user_id]
    return sorted(events, key=lambda event: event["occurred_at"])


def calling(*calls):
    """A reply that makes these calls, each a name and its arguments."""
    made = [
        {
            "id": f"c{at}",
            "type": "function",
            "function": {"name": name, "arguments": it if isinstance(it, str) else json.dumps(it)},
        }
        for at, (name, it) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": None, "tool_calls": made}
    return Reply(raw=json.dumps({"choices": [{"index": 0, "message": message}]}).encode())


def streaming(*parts):
    deltas = [{"role": "assistant"}, *({"content": part} for part in parts)]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas] + [[]]
    common = {"id": "s", "object": "chat.completion.chunk", "created": 0, "model": "fake"}
    lines = [*(json.dumps({**common, "choices": each}) for each in choices), "[DONE]"]
    return Reply(raw="".join(f"data: {line}\n\n" for line in lines).encode())


@contextmanager
def nobody_there():
    """The address of a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
