"""The conversations and questions on which compression is fitted and measured."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import written

from lorewell.core.language.text import STOP_WORDS
from lorewell.core.language.tokens import estimate_tokens
from lorewell.schemas.recall.context import Segment

Row = dict[str, Any]

_KINDS = {"locomo": ("single-hop", "multi-hop")}


@dataclass(frozen=True)
class Question:
    evidence: frozenset[str]
    wanted: frozenset[str]
    """The answer's words that occur in its evidence turns."""
    kind: str


@dataclass(frozen=True)
class Conversation:
    genre: str
    events: list[Row]
    questions: list[Question]

    @property
    def size(self) -> int:
        """Tokens of the content alone. A result is also charged for labels and line breaks."""
        return sum(estimate_tokens(event["content"]) for event in self.events)


def answer_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{3,}", text.lower())) - STOP_WORDS


def load(folder: Path) -> list[Conversation]:
    events, questions = defaultdict(list), defaultdict(list)
    for event in written.rows(folder / "events.jsonl"):
        events[event["user_id"]].append(event)
    for row in written.rows(folder / "questions.jsonl"):
        if row["category"] in _KINDS.get(folder.name, [row["category"]]):
            questions[row["user_id"]].append(row)
    return [_conversation(folder.name, events[user], questions[user]) for user in events]


def model_written() -> list[Conversation]:
    """One conversation for each user in benchmarks/data."""
    chats = [_conversation(it.genre, it.events, it.questions) for it in written.chats()]
    users = groupby(written.threads(), key=lambda thread: thread.user)
    found = [*chats, *load(written.DATA / "everyday"), *(_history(list(it)) for _, it in users)]
    # Skip those with nothing marked: they do not show which words are needless.
    return [each for each in found if each.questions]


def _history(threads: Sequence[written.Thread]) -> Conversation:
    """A user's threads in the order of time. The marked words of a turn stand for an answer."""
    turns = sorted((turn for it in threads for turn in it.turns), key=lambda turn: -turn.days_ago)
    events = [
        {"event_id": str(at), "role": turn.role, "content": turn.text}
        for at, turn in enumerate(turns)
    ]
    rows = [
        {"evidence": [str(at)], "answer": " ".join(turn.marked), "category": turn.label}
        for at, turn in enumerate(turns)
    ]
    return _conversation("threads" if threads[0].language == "en" else "abroad", events, rows)


def _conversation(genre: str, events: list[Row], rows: Iterable[Row]) -> Conversation:
    said = {event["event_id"]: event["content"] for event in events}
    questions = []
    for row in rows:
        evidence = " ".join(said[source] for source in row["evidence"])
        if wanted := answer_words(str(row.get("answer") or "")) & answer_words(evidence):
            questions.append(Question(frozenset(row["evidence"]), wanted, row["category"]))
    return Conversation(genre, events, questions)


def survival(questions: Iterable[Question], segments: Sequence[Segment]) -> list[float]:
    """For each question, the share of its words in the segments that cite its evidence."""
    kept = defaultdict(set)
    for segment in segments:
        for source in segment.sources:
            kept[source] |= answer_words(segment.text)
    return [
        len(it.wanted & set().union(*(kept[source] for source in it.evidence))) / len(it.wanted)
        for it in questions
    ]
