"""Reads an evaluation's input: events with labelled questions, or threads converted to those."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from pydantic import ValidationError

from lorewell.core.evaluation import mentions
from lorewell.core.ingest.validation import Validator
from lorewell.infra.importers import DateOrder, read_rows
from lorewell.infra.progress import tracked, with_progress
from lorewell.schemas.base import digest
from lorewell.schemas.errors import InvalidInputError, Model
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.recall.evaluation import LabelledQuestion, Thread

_QUESTIONS = "questions.jsonl"
_THREADS = "threads.jsonl"
_EVENT_FILES = ("events.jsonl", "events.json", "events.csv", "events.parquet")
_BETWEEN_TURNS = timedelta(seconds=20)


class Labelled(NamedTuple):
    rows: Iterable[Row]
    questions: list[LabelledQuestion]


class Crowd(NamedTuple):
    """Unrelated sessions to mix with the threads, since a short history is simply shown whole."""

    folder: Path
    sessions: int
    """How many to add for each user."""


class _Turn(NamedTuple):
    event_id: str
    role: str
    text: str
    source: str
    place: str


_Session = list[_Turn]
_SessionsByDay = defaultdict[int, list[_Session]]
"""One user's sessions, by how many days ago they were."""


def read_labelled(
    path: Path, now: datetime, crowd: Crowd | None = None, date_order: DateOrder | None = None
) -> Labelled:
    """`path` is a folder with questions or with threads, or either file itself."""
    if path.is_dir():
        found = [path / name for name in (_QUESTIONS, _THREADS) if (path / name).exists()]
        if not found:
            raise InvalidInputError(f"{path} needs {_QUESTIONS} or {_THREADS}.")
        path = found[0]
    if path.name != _QUESTIONS:
        return _from_threads(path, now, crowd, date_order)
    if crowd:
        raise InvalidInputError(f"--among is for threads. {path} comes with its own events.")
    questions, events = read_questions(path), events_in(path.parent)
    return Labelled(with_progress(read_rows(events, date_order=date_order), events), questions)


def read_questions(path: Path) -> list[LabelledQuestion]:
    return list(_read_lines(path, LabelledQuestion, "questions").values())


def events_in(folder: Path) -> Path:
    for name in _EVENT_FILES:
        if (folder / name).is_file():
            return folder / name
    raise InvalidInputError(f"{folder} needs one of {', '.join(_EVENT_FILES)}.")


def _read_lines(path: Path, model: type[Model], what: str) -> dict[int, Model]:
    """The parsed lines, by line number."""
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    read = {}
    for number, line in enumerate(lines, start=1):
        try:
            if text := line.decode("utf-8-sig").strip():
                read[number] = model.model_validate_json(text)
        except UnicodeError:
            raise InvalidInputError(f"{path}, line {number}: is not UTF-8 text.") from None
        except ValidationError as error:
            raise InvalidInputError(f"{path}, line {number}: {_first_fault(error)}") from None
    if not read:
        raise InvalidInputError(f"{path} holds no {what}.")
    return read


def _first_fault(error: ValidationError) -> str:
    """The first error, with the field's full path, such as `turns.2.days_ago`, and no value."""
    fault = error.errors()[0]
    field, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{field}: {cause}" if field else cause


def _from_threads(
    path: Path, now: datetime, crowd: Crowd | None, date_order: DateOrder | None
) -> Labelled:
    threads = _read_lines(path, Thread, "threads")
    by_user: defaultdict[str, _SessionsByDay] = defaultdict(lambda: defaultdict(list))
    values: defaultdict[str, list[str]] = defaultdict(list)
    for number, thread in threads.items():
        values[thread.user] += [*thread.current, *thread.stale]
        for days_ago, session in _by_day(thread, path, number).items():
            by_user[thread.user][days_ago].append(session)
    if crowd and crowd.sessions:
        others = _sessions_in(events_in(crowd.folder), now, date_order)
        for user, by_day in by_user.items():
            _mix_in(by_day, crowd, others, values[user], Random(user))

    # Days count back from yesterday, so that even a turn of day 0 lies in the past.
    day_zero = datetime.combine(now.astimezone(UTC).date() - timedelta(days=1), time.min, UTC)
    rows = [row for user, by_day in by_user.items() for row in _rows(user, by_day, day_zero)]
    questions = [
        LabelledQuestion(
            user_id=thread.user,
            question=thread.ask,
            current=thread.current,
            stale=thread.stale,
            asked_at=day_zero + timedelta(days=1, seconds=-1),
            category=thread.kind,
        )
        for thread in threads.values()
    ]
    return Labelled(tracked(rows, path.name, lambda: len(rows)), questions)


def _by_day(thread: Thread, path: Path, number: int) -> dict[int, _Session]:
    sessions: defaultdict[int, _Session] = defaultdict(list)
    for at, turn in enumerate(thread.turns):
        said = _Turn(f"thread-{number}.{at}", turn.role, turn.text, path.name, f"line {number}")
        sessions[turn.days_ago].append(said)
    return sessions


def _sessions_in(path: Path, now: datetime, date_order: DateOrder | None) -> list[_Session]:
    """Events that name no session count as one for each user and day."""
    validator = Validator(now)
    sessions: defaultdict[object, _Session] = defaultdict(list)
    for row in with_progress(read_rows(path, date_order=date_order), path):
        event = validator.admit(row)
        if isinstance(event, DeadLetter):
            raise InvalidInputError(f"{path}, {event.place}: {event.cause}")
        if event.kind == "message" and event.role in ("user", "assistant") and event.content:
            name = f"other-{digest(event.scope.key, event.event_id)}"
            said = _Turn(name, event.role, event.content, row.source, row.place)
            sessions[event.scope, event.session_id or event.occurred_at.date()].append(said)
    return list(sessions.values())


def _mix_in(
    by_day: _SessionsByDay,
    crowd: Crowd,
    others: Sequence[_Session],
    values: Sequence[str],
    random: Random,
) -> None:
    """Adds other sessions, over the days that the user's threads span."""
    oldest, added = max(by_day), 0
    for session in random.sample(others, len(others)):
        # Such a session would be scored as if it were the thread's own words.
        if not any(mentions(" ".join(turn.text.split()), values) for turn in session):
            by_day[random.randint(0, oldest)].append(session)
            if (added := added + 1) == crowd.sessions:
                return
    raise InvalidInputError(
        f"{crowd.folder} has too few sessions that hold none of a user's values: {added:,}, where"
        f" {crowd.sessions:,} are needed. Lower --others, or name a folder with more talk."
    )


def _rows(user: str, by_day: _SessionsByDay, day_zero: datetime) -> Iterator[Row]:
    for days_ago, sessions in sorted(by_day.items(), reverse=True):
        # Each session has its own part of the day, so that no two interleave.
        part = timedelta(days=1) / len(sessions)
        for place, session in enumerate(sessions):
            start = day_zero - timedelta(days=days_ago) + place * part
            step = min(_BETWEEN_TURNS, part / len(session))
            for at, turn in enumerate(session):
                event = {
                    "event_id": turn.event_id,
                    "user_id": user,
                    "session_id": session[0].event_id,
                    "role": turn.role,
                    "content": turn.text,
                    "occurred_at": (start + at * step).isoformat(),
                }
                yield Row(turn.source, turn.place, event)
