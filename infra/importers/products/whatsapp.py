"""Reads a WhatsApp chat, as an iPhone or an Android phone exports it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath

from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import plain_name
from lorewell.infra.importers.products.exported import turn
from lorewell.infra.importers.products.groups import Group, Member
from lorewell.infra.importers.products.whatsapp_times import Stamp, stamp_of, times_of
from lorewell.infra.importers.products.whatsapp_wording import (
    is_called_you,
    is_own_deletion,
    other_party,
    without_marks,
    written,
)
from lorewell.infra.importers.records import Entry, Line, Record, Skip, Skipped
from lorewell.schemas.base import digest

_IPHONE = re.compile(r"[\s\ufeff\u200e\u200f]*\[([^\[\]]{9,50})\]\s(?:- )?(.*)")
_ANDROID = re.compile(r"([^\[\]]{9,50}?)\s[-–]\s(.*)")
# A notice can hold a colon too, but only within the quotation marks around a group's name.
_SENDER = re.compile(r'((?:[^"“„«]|["“„«][^:"“”»]*["“”»]){1,100}?):(?:\s|$)(.*)')
_OPENS_WITHIN_LINES = 20
_ASSISTANT = plain_name("Meta AI")
"""It can be called into a chat of two, which does not make that a group."""


@dataclass(slots=True)
class _Message:
    place: str
    stamp: Stamp
    sender: str | None
    lines: list[str]
    problem: str | None

    @property
    def body(self) -> str:
        return "\n".join(map(str.rstrip, self.lines)).rstrip()


def is_whatsapp(lines: Iterable[Line]) -> bool:
    opening = zip(range(_OPENS_WITHIN_LINES), lines, strict=False)
    return any(_opened(line, layout) for _, line in opening for layout in (_IPHONE, _ANDROID))


def read_whatsapp(source: str, lines: Iterable[Line], hints: Hints) -> Iterator[Entry]:
    """`source` is the name of the file or its zip, which may say whom the chat is with."""
    if not (messages := _messages(lines)):
        return
    texts = [written(each.body) if each.sender else Skip.NOTICE for each in messages]
    # An iPhone puts notices under the name of the group.
    said = [it for it, text in zip(messages, texts, strict=True) if text is not Skip.NOTICE]
    members = {it.sender: Member(it.sender, it.sender) for it in said if it.sender}
    group = Group(source, members.values(), hints, members.get(_exporter(source, said) or ""))
    yield from group.caveats()
    times = times_of(source, [(it.place, it.stamp) for it in messages], hints.date_order)
    chat = digest(times[0], messages[0].sender, messages[0].body, length=8)
    at_time, repeats = Counter[datetime](), Counter[object]()
    for message, text, time, before in zip(messages, texts, times, [None, *times], strict=False):
        if message.problem or time is None:
            problem = message.problem or "has a date or a time that does not exist"
            yield Record(message.place, message.body, problem=problem)
        elif isinstance(text, Skip):
            yield Skipped(text)
        else:
            speaker = group.speaker(str(message.sender))
            # A contact's name can change, so the time before tells this chat's "ok" from another's.
            origin = (time, bool(speaker), before if speaker else None)
            # Android gives only the minute, in which a person may well say "ok" twice.
            repeats[origin, text] += 1
            yield turn(
                "whatsapp",
                message.place,
                (*origin, repeats[origin, text]),
                text,
                delay=at_time[time],
                speaker=speaker,
                overheard=bool(speaker) or None,
                session_id=f"whatsapp-{chat}-{time:%Y-%m-%d}",
                occurred_at=time.isoformat(),
            )
            at_time[time] += 1


def _messages(lines: Iterable[Line]) -> list[_Message]:
    """A line that does not open a message, in the layout of the first, continues one."""
    messages: list[_Message] = []
    layouts = [_IPHONE, _ANDROID]
    for line in lines:
        for layout in layouts:
            if message := _opened(line, layout):
                messages.append(message)
                layouts = [layout]
                break
        else:
            if messages:
                messages[-1].lines.append(line.text)
                messages[-1].problem = messages[-1].problem or line.problem
    return messages


def _opened(line: Line, layout: re.Pattern[str]) -> _Message | None:
    if not ((found := layout.match(line.text)) and (stamp := stamp_of(found[1]))):
        return None
    named = _SENDER.match(found[2])
    # A tilde marks a name that is not among the phone's contacts.
    sender = " ".join(without_marks(named[1]).lstrip("~").split()) if named else None
    first = named[2] if named else found[2]
    return _Message(f"line {line.number}", stamp, sender or None, [first], line.problem)


def _exporter(source: str, messages: Sequence[_Message]) -> str | None:
    """The sender on whose phone the export was made, if that shows."""
    senders = {each.sender for each in messages if each.sender}
    clues = {each.sender for each in messages if is_own_deletion(each.body)}
    clues |= {sender for sender in senders if is_called_you(sender)}
    other = plain_name(other_party(PurePath(source).stem))
    rest = {sender for sender in senders if plain_name(sender) not in (other, _ASSISTANT)}
    if other and other in map(plain_name, senders) and len(rest) == 1:
        clues |= rest
    return clues.pop() if len(clues) == 1 else None
