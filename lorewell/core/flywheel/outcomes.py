"""Whether an outcome event says that its task went well."""

import regex

from lorewell.core.language.text import fold
from lorewell.schemas.events.event import LoggedEvent

_READ_CHARS = 500
_GOOD = (
    r"(?:succe(?:ss(?:ful(?:ly)?)?|ed(?:ed)?)|pass(?:ed)?|(?:re)?solved|completed?|done|work(?:ed|s)"
    r"|fixed|booked|confirmed)"
)
_NOTHING_FAILED = regex.compile(r"\b(?:no|0|zero|without)(?: \w+)? (?:failures?|failed|errors?)\b")
_FAILED = regex.compile(
    rf"(?:\bnot|n't|\bnever|\bnothing|\bno)(?: \w+){{0,2}} {_GOOD}\b|\b(?:could|did)(?:n't| not)\b"
    r"|\b(?:fail(?:s|ed)?|errored|crashed|unsuccessful(?:ly)?|timed out|rejected|declined|aborted"
    r"|abandoned|unresolved|unable)\b|^(?:failure|error|false)\b"
)
_SUCCEEDED = regex.compile(rf"\b{_GOOD}\b|^(?:ok|true|yes)\b")


def success(outcome: LoggedEvent) -> int:
    """1 for success, -1 for failure, or 0 if the event says neither or both."""
    if (told := outcome.metadata.get("success")) in (0, 1):
        return 1 if told else -1
    for value in (told, outcome.metadata.get("status"), outcome.content):
        text = _NOTHING_FAILED.sub("", fold(value[:_READ_CHARS])) if isinstance(value, str) else ""
        failed, succeeded = _FAILED.search(text), _SUCCEEDED.search(_FAILED.sub("", text))
        if failed or succeeded:
            return bool(succeeded) - bool(failed)
    return 0
