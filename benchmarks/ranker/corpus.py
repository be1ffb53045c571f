"""The labelled histories that shipped weights are fitted on. Anyone may build on them."""

import random
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import combinations, groupby
from pathlib import Path

import written

NOW = datetime(2026, 6, 1, tzinfo=UTC)
FOLDS = 4
MEMORA_USERS = ("memora-academic_researcher", "memora-content_writer")
"""The other three are kept for measuring."""

_SHORT_THREADS = ("brief", "native", "terse")

Labels = dict[str, float]
"""The target of each probe, by name. A probe that is left out is unknown."""

_NOTHING: Labels = {"informs": 0, "lasts": 0, "changes": 0, "instructs": 0, "foreign": 0}
_LASTING: Labels = {"informs": 1, "lasts": 1}


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    unjudged: frozenset[str] = frozenset()
    """Events that are neither right nor wrong to show."""


@dataclass
class History:
    source: str
    user: str
    events: list[dict] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    labels: dict[str, Labels] = field(default_factory=dict)
    """By event id."""
    links: set[tuple[str, str]] = field(default_factory=set)
    """An event, and a later one that changes it."""
    topics: dict[str, str] = field(default_factory=dict)
    """Each event's topic, by id. Unlinked events of one topic are not used as negatives."""
    requests: list[tuple[str, Labels]] = field(default_factory=list)
    """Further texts for the probes, which are not in the history."""

    @property
    def fold(self) -> int:
        return zlib.crc32(self.user.encode()) % FOLDS

    def say(self, text: str, role: str, session: str, moment: datetime, labels: Labels) -> str:
        event_id = f"{self.user}:{len(self.events)}"
        self.events.append(
            {
                "event_id": event_id,
                "user_id": self.user,
                "session_id": f"{self.user}:{session}",
                "role": role,
                "content": text,
                "occurred_at": moment.isoformat(),
            }
        )
        self.labels[event_id] = labels
        return event_id


def histories(data: Path) -> list[History]:
    """`data` holds the public sets."""
    by_user = groupby(written.threads(), lambda thread: thread.user)
    statements = written.rows(data / "memora/statements.jsonl")
    return [
        *(_of_threads(user, list(threads)) for user, threads in by_user),
        *map(_of_chat, written.chats()),
        *_of_folder(written.DATA / "everyday"),
        *_of_folder(data / "ikat", _NOTHING | _LASTING),
        *(each for each in _of_folder(data / "memora") if each.user in MEMORA_USERS),
        *(_of_statements(user, statements) for user in MEMORA_USERS),
        *_of_xpersona(written.rows(data / "xpersona/statements.jsonl")),
    ]


def _of_threads(user: str, threads: list[written.Thread]) -> History:
    source = "short threads" if user.startswith(_SHORT_THREADS) else "threads"
    history, chance = History(source, user), random.Random(user)
    nothing = _NOTHING | {"foreign": threads[0].language != "en"}
    for number, thread in enumerate(threads):
        ids = defaultdict(list)
        for at, (turn, labels) in enumerate(zip(thread.turns, _labels(thread), strict=True)):
            moment = NOW - timedelta(days=turn.days_ago, minutes=-50 * number, seconds=-20 * at)
            session = f"{number}-{turn.days_ago}"
            event_id = history.say(turn.text, turn.role, session, moment, nothing | labels)
            ids[turn.label].append(event_id)
            history.topics[event_id] = str(number)
        history.links.update(combinations(ids["old"] + ids["new"], 2))
        asks = list(thread.asks)
        # A product's memory also holds what its user has asked before, which tells nothing.
        if asks and chance.random() < 0.3:
            moment = NOW - timedelta(days=chance.uniform(1, 300))
            history.say(asks.pop(0), "user", f"{number}-asked", moment, nothing | {"leans": 0})
        if evidence := frozenset(ids["fact"] + ids["new"]):
            unjudged = frozenset(ids["old"] + ids["decoy"])
            history.questions += [Question(ask, evidence, unjudged) for ask in asks]
        # Some writers put a thread's last request in English.
        history.requests += [(ask, nothing | {"leans": 0}) for ask in asks[:-1]]
    return history


def _labels(thread: written.Thread) -> Iterator[Labels]:
    turns = thread.turns

    def is_answer(at: int) -> bool:
        stated = 0 < at < len(turns) and turns[at].label in ("fact", "old", "new")
        return stated and turns[at - 1].role == "assistant" and turns[at - 1].text[-1] in "?？"

    def stating(at: int) -> Labels:
        follows = any(turn.label == "old" for turn in turns[:at])
        return _LASTING | {"changes": follows, "instructs": thread.kind == "instruction"}

    for at, turn in enumerate(turns):
        if turn.role == "assistant":
            yield stating(at + 1) if is_answer(at + 1) else {}
        elif turn.label == "decoy":
            yield {"informs": 0.7, "lasts": 0.4, "changes": 0.3, "leans": 0}
        elif turn.label == "-":
            yield {} if at and turns[at - 1].days_ago == turn.days_ago else {"leans": 0}
        else:
            same_day = at > 0 and turns[at - 1].days_ago == turn.days_ago
            yield stating(at) | {"leans": same_day and is_answer(at)}


def _of_chat(chat: written.Chat) -> History:
    history = History(chat.genre, chat.user, chat.events, _questions(chat.questions))
    history.labels = {event["event_id"]: dict(_NOTHING) for event in chat.events}
    own = {event["event_id"] for event in chat.events if event["role"] == "user"}
    # Only the changes that a question asks about are labelled, but there are few others.
    history.topics = {event_id: event_id for event_id in own}
    for question in chat.questions:
        evidence = [each for each in question["evidence"] if each in own]
        known = {
            "request": _NOTHING | _LASTING,
            "preference": _LASTING,
            "taste": _LASTING,
            "instruction": _LASTING | {"instructs": 1},
            "total": _NOTHING | {"informs": 1},
            "list": _NOTHING | {"informs": 1, "lasts": 0.2},
            "document": {"informs": 1, "lasts": 0.1},
        }.get(question["category"], {"informs": 1})
        for event_id in evidence:
            labels = history.labels[event_id]
            history.labels[event_id] = (labels if labels["informs"] else {"foreign": 0}) | known
        if question["category"] in ("update", "contradiction"):
            history.links.update(combinations(evidence, 2))
    return history


def _questions(rows: list[dict]) -> list[Question]:
    return [Question(row["question"], frozenset(row["evidence"])) for row in rows]


def _of_folder(folder: Path, labels: Labels | None = None) -> Iterator[History]:
    events, questions = (
        written.rows(folder / "events.jsonl"),
        written.rows(folder / "questions.jsonl"),
    )
    for user in dict.fromkeys(event["user_id"] for event in events):
        own = [event for event in events if event["user_id"] == user]
        asked = _questions([row for row in questions if row["user_id"] == user])
        known = {event["event_id"]: labels for event in own if labels}
        yield History(folder.name, user, own, asked, known)


def _of_statements(user: str, sessions: list[dict]) -> History:
    """A day's expense or errand is worth finding when it is asked for, but does not last."""
    history = History("statements", f"{user}-statements")
    for number, session in enumerate(each for each in sessions if each["user_id"] == user):
        lasts = {"no_memory": 0, "activity": 0.05}.get(session["type"], 0.7)
        changes = session["operation"] in ("update", "delete")
        labels = _NOTHING | {"informs": lasts > 0, "lasts": lasts, "changes": changes}
        if isinstance(session["details"].get("item"), dict):
            labels["leans"] = 0
        for turn in session["turns"]:
            history.requests.append((turn["text"], labels))
            if turn["before"] and number % 4 == 0 and not lasts:
                history.requests.append((turn["before"], _NOTHING))
    return history


def _of_xpersona(rows: list[dict]) -> Iterator[History]:
    for fold in range(20):
        labels = _NOTHING | {"informs": 1, "lasts": 0.8, "foreign": 1, "leans": 0}
        yield History(
            "xpersona",
            f"xpersona-{fold}",
            requests=[(row["text"], labels) for row in rows[fold::20]],
        )
