"""Makes a raw event safe to store: checks limits, masks secrets and drops inline files."""

from collections.abc import Mapping

import regex

from lorewell.core.ingest.secrets import is_secret_name, mask
from lorewell.core.language.text import clean
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import MAX_EVENT_CHARS, MAX_NESTING, Event
from lorewell.schemas.events.roles import implied_role

_INLINE_FILE = regex.compile(r"data:[\w.+-]{1,40}/[\w.+-]{1,80};base64,[\w+/=-]*")
# Ids are left exactly as sent: masking or cleaning could make two of them one.
_FREE_TEXT = ("content", "speaker", "attachments", "signals", "metadata")


def scrub_text(text: str) -> str:
    scrubbed = _Scrubber().scrub(text)
    assert isinstance(scrubbed, str)
    return scrubbed


def scrub_event(raw: Mapping[str, object]) -> dict[str, object]:
    """The event's fields. Nulls count as missing, and unknown fields move under `metadata`."""
    given = {name: value for name, value in raw.items() if value is not None}
    fields = {name: given.pop(name) for name in Event.model_fields if name in given}
    if "role" not in fields and (role := implied_role(given)):
        fields["role"] = role
    if given and isinstance(metadata := fields.get("metadata", {}), Mapping):
        fields["metadata"] = {**given, **metadata}
    if isinstance(content := fields.get("content"), list | tuple):
        fields["content"] = [_text_only(part) for part in content]
    scrubber = _Scrubber()
    for name, value in fields.items():
        if name in _FREE_TEXT or isinstance(value, Mapping | list | tuple):
            fields[name] = scrubber.scrub(value)
    return fields


def _text_only(part: object) -> object:
    if isinstance(part, Mapping):
        return {name: part[name] for name in ("type", "text") if name in part}
    return {"text": part} if isinstance(part, str) else part


class _Scrubber:
    def __init__(self) -> None:
        self._room = MAX_EVENT_CHARS

    def scrub(self, value: object, depth: int = 1) -> object:
        if depth > MAX_NESTING:
            raise InvalidInputError(f"nested deeper than {MAX_NESTING} levels")
        self._spend(1)
        if isinstance(value, Mapping):
            return {
                self._text(str(name)): self.scrub(_hide(str(name), inner), depth + 1)
                for name, inner in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.scrub(inner, depth + 1) for inner in value]
        if value is None or isinstance(value, int | float):
            return value
        return self._text(str(value))

    def _text(self, text: str) -> str:
        text = _INLINE_FILE.sub("", text)
        self._spend(len(text))
        return mask(clean(text))

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise InvalidInputError(f"longer than {MAX_EVENT_CHARS:,} characters")


def _hide(name: str, value: object) -> object:
    return "[secret]" if value and is_secret_name(name) else value
