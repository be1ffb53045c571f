"""Reads a Claude Code transcript: what the person typed, and what Claude wrote back."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from lorewell.infra.directories import project_of
from lorewell.infra.importers.products.coding_agents import typed
from lorewell.infra.importers.products.exported import (
    Block,
    Exported,
    misfit,
    spoken,
    turn,
    why_wordless,
)
from lorewell.infra.importers.records import Entry, JsonItem, Skip, Skipped

_INSERTED = (
    "[Request interrupted",
    "Caveat: The messages below",
    "This session is being continued from",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "Implement the following plan:\n",
    "Unknown skill:",
)
_BESIDE_A_RESULT = "Tool loaded."
_NOTE = re.compile(r"</?user-memory-input>")
_ARGUMENTS = re.compile(r"(?s)<command-args>(.*)</command-args>")
_SETTING_WORDS = 2


class _Written(Exported):
    model_config = ConfigDict(alias_generator=to_camel)


_Blocks = Annotated[
    tuple[Block, ...], BeforeValidator(lambda it: [{"text": it}] if isinstance(it, str) else it)
]


class _Origin(_Written):
    kind: str = "human"


class _Message(_Written):
    content: _Blocks
    model: str | None = None


class _Line(_Written):
    type: str
    message: _Message
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    origin: _Origin = _Origin()
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    is_visible_in_transcript_only: bool = False
    is_api_error_message: bool = False


def is_claude_code(line: object) -> bool:
    match line:
        case {"content": _, "type": "user" | "assistant"}:
            return False
        case (
            {"type": str(), "parentUuid": _, "sessionId": _, "cwd": _}
            | {"type": "user" | "assistant", "message": {"content": _}, "sessionId": _}
            | {"type": "summary", "leafUuid": _}
            | {"type": "file-history-snapshot" | "queue-operation"}
            | {
                "type": "last-prompt" | "custom-title" | "ai-title" | "permission-mode",
                "sessionId": _,
            }
        ):
            return True
    return False


def read_transcript(lines: Iterable[JsonItem | Entry]) -> Iterator[Entry]:
    """The transcript's turns, with no user. Their ids stay the same as it grows or is resumed."""
    projects: dict[str | None, str | None] = {}
    for item in lines:
        if not isinstance(item, JsonItem):
            yield item
        elif (value := _as_turn(item.value)) is None:
            yield Skipped(Skip.BOOKKEEPING)
        else:
            try:
                line = _Line.model_validate(value)
            except ValidationError as error:
                yield misfit(item.place, item.raw, "a turn as Claude Code writes it", error)
                continue
            # The directory follows each `cd` of the agent, so only a session's first one counts.
            projects[line.session_id] = projects.get(line.session_id) or project_of(line.cwd)
            yield _entry(item.place, line, projects[line.session_id])


def _as_turn(value: object) -> object:
    """None for a line that is no turn. What is typed while Claude works is an attachment."""
    match value:
        case {"type": "user" | "assistant"}:
            return value
        case {"attachment": {"type": "queued_command", "prompt": prompt, **queued}, **line}:
            if queued.get("commandMode") in (None, "prompt"):
                return {**queued, **line, "type": "user", "message": {"content": prompt}}
    return None


def _entry(place: str, line: _Line, project: str | None) -> Entry:
    if line.is_sidechain:
        return Skipped(Skip.SUBAGENT)
    if _is_inserted(line):
        return Skipped(Skip.INSERTED)
    texts = spoken(line.message.content)
    if not (
        text := "\n".join(filter(None, map(_typed if line.type == "user" else str.strip, texts)))
    ):
        otherwise = Skip.INSERTED if "".join(texts).strip() else Skip.EMPTY
        return Skipped(why_wordless(line.message.content) or otherwise)
    return turn(
        "claude-code",
        place,
        line.uuid,
        text,
        role=line.type,
        session_id=line.session_id,
        occurred_at=line.timestamp,
        project=project,
        branch=line.git_branch,
        model=line.message.model,
    )


def _is_inserted(line: _Line) -> bool:
    is_summary = line.is_compact_summary or line.is_visible_in_transcript_only
    is_stand_in = line.is_api_error_message or line.message.model == "<synthetic>"
    return line.is_meta or is_summary or is_stand_in or line.origin.kind != "human"


def _typed(text: str) -> str:
    if text.lstrip().startswith("<command-") and (arguments := _ARGUMENTS.search(text)):
        # "/fix the login fails on Safari" says something, and "/model opus" does not.
        return arguments[1].strip() if len(arguments[1].split()) > _SETTING_WORDS else ""
    text = typed(_NOTE.sub("", text))
    return "" if text.startswith(_INSERTED) or text == _BESIDE_A_RESULT else text
