"""Cuts events into episodes: verbatim passages that are short enough to encode."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import regex

from lorewell.core.language.dates import find_dates
from lorewell.core.language.emotion import emotion_entropy
from lorewell.core.language.tokens import estimate_tokens
from lorewell.core.prompt.block_tags import without_echo
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import Attachment, LoggedEvent
from lorewell.schemas.memory.memories import Episode, Period

PASSAGE_TOKENS = 180
"""Leaves room for a speaker's name within the 256 tokens that the encoders read."""

# From the best place to cut to the worst. Each matches between characters, so nothing is dropped.
_CUTS = tuple(
    regex.compile(pattern)
    for pattern in (
        r"(?<=\n\n)",
        r"(?<=\n)",
        r"(?<=[.!?] |[。！？])",
        r"(?<=[ ,，、])",
        r"(?<=\G.{60})",
    )
)


def episodes_of(event: LoggedEvent) -> list[Episode]:
    """System prompts, tool results and feedback stay in the log, but are not memories.

    A product may ask for a system's or a tool's message to be remembered.
    """
    is_turn = event.role in ("user", "assistant")
    if event.kind in ("feedback", "fact") or not (is_turn or event.remember):
        return []
    text = " ".join([without_echo(event.content), *captions(event.attachments)])
    return [_episode(event, position, passage) for position, passage in enumerate(passages(text))]


def passages(text: str) -> list[str]:
    packed: list[str] = []
    room = 0
    for piece, size in _pieces(text, 0):
        if size > room or not packed:
            packed.append("")
            room = PASSAGE_TOKENS
        packed[-1] += piece
        room -= size
    return [stripped for passage in packed if (stripped := passage.strip())]


def _pieces(text: str, level: int) -> Iterator[tuple[str, int]]:
    size = estimate_tokens(text)
    if size <= PASSAGE_TOKENS or level == len(_CUTS):
        yield text, size
        return
    for piece in _CUTS[level].splititer(text):
        yield from _pieces(piece, level + 1)


def captions(attachments: Iterable[Attachment]) -> Iterator[str]:
    """The captions and transcripts, each marked with its attachment's type."""
    for attachment in attachments:
        for words in filter(None, (attachment.caption, attachment.transcript)):
            yield f"[{attachment.type}: {words}]"


def _episode(event: LoggedEvent, position: int, text: str) -> Episode:
    emotion = emotion_entropy(text, event.signals)
    return Episode(
        id=digest(event.tenant, event.user_id, event.event_id, position),
        text=text,
        sources=(event.event_id,),
        first_seen=event.occurred_at,
        last_confirmed=event.occurred_at,
        importance=round(0.4 + 0.3 * emotion if event.role == "user" else 0.25, 3),
        emotion_entropy=round(emotion, 3),
        agent_ids=(event.agent_id,) if event.agent_id else (),
        session_ids=(event.session_id,) if event.session_id else (),
        project=event.project,
        misdated=event.misdated,
        role=event.role,
        speaker=event.speaker,
        overheard=event.overheard,
        position=position,
        dates=periods_in(text, event.occurred_at),
    )


def periods_in(text: str, said_at: datetime) -> tuple[Period, ...]:
    return tuple(
        Period(
            phrase=text[found.start : found.end],
            label=found.label,
            first=found.first,
            last=found.last,
            relative=found.relative,
        )
        for found in find_dates(text, said_at)
    )
