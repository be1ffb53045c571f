"""Masks a reply such as "hunter2", which only the question before it shows to be a secret."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

import regex
from pydantic import TypeAdapter, ValidationError

from lorewell.core.ingest.secrets import MASK, ORDINARY_WORDS, SECRET_NAMES
from lorewell.core.language.text import STOP_WORDS, fold, sentences, words
from lorewell.schemas.events.event import DEFAULT_TENANT, Event, Moment
from lorewell.schemas.events.rows import Row

ANSWERED_WITHIN = timedelta(days=1)
_MAX_REPLY = 300
_QUESTION_CHARS = 1_000
_MAX_OPEN = 10_000

_NAME = (
    rf"(?:\b(?:{SECRET_NAMES}|token|pin|otp|cv[vc]|contraseña|mot de passe|senha|wachtwoord"
    r"|(?:security|verification|access|door|alarm|2fa|one-time|digit) code"
    r"|(?:seed|recovery) phrase|(?:wi-?fi|network|wpa2?) key)\b|密码|пароль)"
    r"(?! (?:manager|reset|polic|field|length|limit|count|hint|rule|requirement))"
)
_NAMED = regex.compile(_NAME)
_HAND_OVER = "enter|type|paste|provide|send|share|give|tell|confirm|read"
# Advice such as "You need an API key" or "Enter your password and log in" asks for nothing.
_REQUEST = regex.compile(
    rf"\b(?:what(?:'s| is| was| are)|wie|cuál|quel|qual|wat)\b.{{0,30}}{_NAME}.*\?"
    rf"|\b(?:what|which) (?:\S+ )?{_NAME}.*\?"
    rf"|\b(?:(?:can|could|may|would|will|do) (?:you|i) (?:\w+ )?(?:{_HAND_OVER}|have|know|remember)"
    rf"|please (?:{_HAND_OVER})|(?:{_HAND_OVER}) (?:me|us)|(?:i|we)(?:'ll| will)? (?:\w+ )?need"
    rf"|let me know)\b.{{0,40}}{_NAME}"
    rf"|^(?:\S+ ){{0,2}}{_NAME}(?:,? please)?\W*[?:]\W*$|密码.*\?"
)
_WARNING = regex.compile(r"\b(?:never|don't|do not|not to|won't)\b")
_LEAD_IN = (
    r"(?:(?:sure|yes|yeah|ok|okay|oh|um|i think|try|use|just|it['’]?s|it is|that['’]s|should be"
    r"|here(?: it is| you go)?)[\s,.:!]++)*+"
)
_WHOLE = regex.compile(rf"(?i)\s*{_LEAD_IN}(?P<value>[^\n,?]+?)(?:[.,](?:\s[^\n]*)?)?\s*")
_QUOTED = regex.compile(r"""(?<=(?:^|\s)["'`“‘])[^\n"'`“”‘’]{3,}(?=["'`”’](?!\w))""")
_TOKEN = regex.compile(r"""(?<!\S)[^\s"'`“‘(]\S*?(?=[.,;)]?(?!\S))""")
_ODD = regex.compile(r"\p{L}\S*\d|\d\S*\p{L}|\w[!@#$%^&*_+=]+\w|^(?!(?:19|20)\d\d$)\d{4,}$")
_PLAIN = ORDINARY_WORDS.union(
    STOP_WORDS,
    """thanks thank sorry sure yeah yep nope nah idk dunno forgot forget remember know idea unsure
    wait sec second moment minute hold hang later cancel skip stop help hello hey hmm please never
    mind nevermind check checking ask great cool perfect nice works worked working failed expired
    found got""".split(),  # noqa: SIM905
)
_TIME = TypeAdapter[datetime](Moment)


def asks_for_secret(text: str) -> bool:
    ending = fold(text[-_QUESTION_CHARS:])
    asking = sentences(ending) if _NAMED.search(ending) else ()
    return any(_REQUEST.search(each) and not _WARNING.search(each) for each in asking)


def mask_answer(question: str, reply: str) -> str:
    return as_secret(reply) if len(reply) <= _MAX_REPLY and asks_for_secret(question) else reply


def as_secret(reply: str) -> str:
    """The reply as it is kept if a secret was asked for. "I forgot" stays as it is."""
    if len(reply) > _MAX_REPLY:
        return reply
    masked = _TOKEN.sub(_unless_ordinary, _QUOTED.sub(MASK, reply))
    whole = None if MASK in masked else _WHOLE.fullmatch(reply)
    if whole and (said := words(whole["value"])) and all(map(_may_be_secret, said)):
        return reply[: whole.start("value")] + MASK + reply[whole.end("value") :]
    return masked


def _unless_ordinary(token: regex.Match[str]) -> str:
    return MASK if len(token[0]) >= 4 and _ODD.search(token[0]) else token[0]


def _may_be_secret(word: str) -> bool:
    return word.isdigit() or not (word in _PLAIN or "'" in word or len(word) < 3)


def masked_row(row: Row) -> Row:
    """The row of an answer, masked. A dead letter is made from the row, not from the event."""
    fields = _fields(row)
    text = _text(fields)
    masked = as_secret(text)
    return row if masked == text else replace(row, data={**fields, "content": masked})


class OpenQuestions:
    """Follows rows in the order in which they are sent, and masks the answers among them."""

    def __init__(self) -> None:
        self._asked_at: dict[tuple[str, ...], datetime | None] = {}
        """The conversations in which the assistant's last turn asked for a secret."""
        self._lock = threading.Lock()

    def screened(self, rows: Iterable[Row]) -> Iterator[Row]:
        return map(self.screen, rows)

    def screen(self, row: Row) -> Row:
        fields = _fields(row)
        role = fields.get("role") or "user"
        names = (fields.get(name) for name in ("user_id", "space", "session_id"))
        talk = tuple(map(str, (fields.get("tenant") or DEFAULT_TENANT, *names)))
        with self._lock:
            if role == "assistant" and (text := _text(fields)):
                self._asked_at.pop(talk, None)
                if asks_for_secret(text):
                    self._asked_at[talk] = _time(fields)
                if len(self._asked_at) > _MAX_OPEN:
                    del self._asked_at[next(iter(self._asked_at))]
            if role != "user" or talk not in self._asked_at:
                return row
            asked, answered = self._asked_at[talk], _time(fields)
        is_apart = asked and answered and not asked <= answered <= asked + ANSWERED_WITHIN
        return row if is_apart else masked_row(row)


def _fields(row: Row) -> Mapping[str, object]:
    if isinstance(row.data, Event):
        return row.data.model_dump(exclude_none=True)
    return row.data if isinstance(row.data, Mapping) else {}


def _text(fields: Mapping[str, object]) -> str:
    content = fields.get("content")
    parts = content if isinstance(content, list | tuple) else [content]
    texts = (part.get("text") if isinstance(part, Mapping) else part for part in parts)
    return "\n".join(str(text) for text in texts if isinstance(text, str | int))


def _time(fields: Mapping[str, object]) -> datetime | None:
    try:
        return _TIME.validate_python(fields.get("occurred_at"))
    except ValidationError:
        return None
