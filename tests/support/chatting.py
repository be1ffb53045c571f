"""Replies with tool calls or in a stream, for the scripted server, and a user worth recalling."""

import json
import re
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
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    common = {"id": "t", "object": "chat.completion", "created": 0, "model": "fake"}
    return Reply(raw=json.dumps({**common, "choices": [choice]}).encode())


def streaming(*parts):
    deltas = [{"role": "assistant"}, *({"content": part} for part in parts)]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas] + [[]]
    common = {"id": "s", "object": "chat.completion.chunk", "created": 0, "model": "fake"}
    lines = [*(json.dumps({**common, "choices": each}) for each in choices), "[DONE]"]
    return Reply(raw="".join(f"data: {line}\n\n" for line in lines).encode())


def responding(name, *output, stream=False):
    """A reply of the Responses API. A text stands for a message, and a dict for any other item."""
    items = [_message(f"m{at}", it) if isinstance(it, str) else it for at, it in enumerate(output)]
    whole = {"id": name, "object": "response", "status": "completed", "output": items}
    if not stream:
        return Reply(raw=json.dumps(whole).encode())
    events = [{"type": "response.created", "response": whole | {"output": []}}]
    for at, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": at, "item": item})
        if item["type"] == "message":
            events[-1]["item"] = item | {"content": []}
            place = {"item_id": item["id"], "output_index": at, "content_index": 0}
            [part] = item["content"]
            events.append({"type": "response.content_part.added", "part": part | {"text": ""}})
            events[-1] |= place
            for word in re.findall(r" ?[^ ]+", part["text"]):
                events.append({"type": "response.output_text.delta", "delta": word, **place})
    events.append({"type": "response.completed", "response": whole})
    lines = (json.dumps(it | {"sequence_number": at}) for at, it in enumerate(events))
    return Reply(raw="".join(f"data: {line}\n\n" for line in lines).encode())


def _message(name, text):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {"id": name, "type": "message", "role": "assistant", "content": [part]}


@contextmanager
def nobody_there():
    """The address of a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
