"""Reads the model-written threads and chats in benchmarks/data. Its README gives the formats."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

DATA = Path(__file__).with_name("data")

_MARK = re.compile(r"\[\[(.*?)\]\]")
_THREAD_TURN = re.compile(r"(\d+) (fact|old|new|decoy|-): (.*)")
_CHAT_TURN = re.compile(r"(\d+) ([^:]{1,30}): (.*)")
_ROLES = {"U": "user", "A": "assistant"}


@dataclass(frozen=True)
class Turn:
    marked_text: str
    role: str = "user"
    label: str = "-"
    days_ago: int = 0

    @property
    def text(self) -> str:
        return _MARK.sub(r"\1", self.marked_text).replace("\\n", "\n")

    @property
    def marked(self) -> list[str]:
        """The words that carry the lasting information, or the change."""
        return _MARK.findall(self.marked_text)


@dataclass(frozen=True)
class Thread:
    """One topic in a user's life, or a session of small talk if its kind is "filler"."""

    user: str
    language: str
    kind: str
    matter: str
    turns: list[Turn] = field(default_factory=list)
    asks: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Chat:
    """A history and its questions, as the rows of `lorewell eval`'s files."""

    user: str
    events: list[dict] = field(default_factory=list)
    questions: list[dict] = field(default_factory=list)

    @property
    def genre(self) -> str:
        return self.user.partition("-")[0]


def rows(path: Path) -> list[dict]:
    """The rows of a JSON Lines file, here or in a public set."""
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def threads() -> list[Thread]:
    return [each for path in sorted(DATA.glob("threads/*.txt")) for each in _threads_in(path)]


def chats() -> list[Chat]:
    return [_chat_in(path) for path in sorted(DATA.glob("chats/*.txt"))]


def _lines(path: Path) -> Iterator[str]:
    return filter(None, map(str.strip, path.read_text("utf-8").split("\n")))


def _threads_in(path: Path) -> list[Thread]:
    found: list[Thread] = []
    users, language = 0, ""
    for line in _lines(path):
        mark, _, rest = line.partition(" ")
        if mark == "@":
            users, language = users + 1, rest.split()[0]
        elif mark == "#":
            kind, _, matter = map(str.strip, rest.partition("|"))
            found.append(Thread(f"{path.stem}.{users}", language, kind, matter))
        elif mark == "A:":
            found[-1].turns.append(Turn(rest, "assistant", days_ago=found[-1].turns[-1].days_ago))
        elif mark in ("?", "=", "!"):
            {"?": found[-1].asks, "=": found[-1].current, "!": found[-1].stale}[mark].append(rest)
        elif turn := _THREAD_TURN.fullmatch(line):
            found[-1].turns.append(Turn(turn[3], "user", turn[2], int(turn[1])))
        else:
            raise ValueError(f"{path.name}: cannot read {line!r}")
    return found


def _chat_in(path: Path) -> Chat:
    chat, sessions, moment = Chat(path.stem), 0, datetime.min.replace(tzinfo=UTC)
    for line in _lines(path):
        if line.startswith("# "):
            opening = datetime.combine(date.fromisoformat(line[2:12]), time(9), UTC)
            sessions, moment = sessions + 1, max(opening, moment + timedelta(hours=1))
        elif line.startswith("? "):
            category, question, evidence, answer = map(str.strip, line[2:].split("|", 3))
            chat.questions.append(
                {
                    "user_id": chat.user,
                    "question": question,
                    "evidence": [f"{chat.user}:{n}" for n in re.findall(r"\d+", evidence)],
                    "answer": answer or None,
                    "category": category,
                }
            )
        elif parts := _CHAT_TURN.fullmatch(line):
            turn, event_id = Turn(parts[3]), f"{chat.user}:{parts[1]}"
            moment += timedelta(seconds=30)
            chat.events.append(
                {
                    "event_id": event_id,
                    "user_id": chat.user,
                    "session_id": f"{chat.user}:s{sessions}",
                    "role": _ROLES.get(parts[2], "user"),
                    "speaker": None if parts[2] in _ROLES else parts[2],
                    "content": turn.text,
                    "occurred_at": moment.isoformat(),
                }
            )
        else:
            raise ValueError(f"{path.name}: cannot read {line!r}")
    return chat
