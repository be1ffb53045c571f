"""A product's side of the flywheel: it recalls, replies, and passes on what users think."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from support.talk import said

PAST = ["I live in Porto.", "My dog is called Biscuit.", "I play the oboe.", "I love olives."]


class Product:
    def __init__(self, well, user_id="u1", past=PAST, **fields):
        self.well, self.user_id, self.fields = well, user_id, fields
        self.scope = {"user_id": user_id, "tenant": fields.get("tenant", "default")}
        self.sent, self._ticks = [], count()
        self._start = datetime.now(UTC) - timedelta(minutes=20)
        well.ingest(
            said(f"2026-01-0{day}", text, **self.scope) for day, text in enumerate(past, start=1)
        )

    def event(self, **fields):
        tick = next(self._ticks)
        at = (self._start + timedelta(seconds=tick)).isoformat()
        return {"event_id": f"e{tick}", "occurred_at": at, **self.scope, **self.fields, **fields}

    def send(self, **fields):
        self.sent.append(event := self.event(**fields))
        assert self.well.ingest([event]).accepted == 1
        return event["event_id"]

    def recall(self, query, **options):
        return self.well.recall(query, **self.scope, **options)

    def answer(self, question, reply, *, memory=True):
        """Returns the reply's id. The recall behind it is `self.found`."""
        self.found = self.recall(question, asked_by=self.fields.get("agent_id")) if memory else None
        self.send(content=question)
        return self.again(reply)

    def again(self, reply):
        return self.send(role="assistant", content=reply, recall_id=self.found and self.found.id)

    def judge(self, target, signal, content=None, **fields):
        fields |= {"target": target, "signal": signal, "content": content, "session_id": None}
        return self.send(kind="feedback", **fields)

    def item(self, word):
        return next(item.id for item in self.found.items if word in item.text)


def rows(dataset, kind, layout="trl"):
    paths = sorted(Path(dataset.folder, layout, kind).glob("*.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def said_in(messages):
    return [message["content"] for message in messages]
