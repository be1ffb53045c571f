"""Makes a raw event safe to store: checks limits, masks secrets and drops inline files."""

from collections.abc import Mapping
from enum import Enum

import regex

from lorewell.core.ingest.secrets import MASK, is_secret_name, mask
from lorewell.core.language.text import clean
from lorewell.core.memory import keyed
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import (
    MAX_EVENT_CHARS,
    MAX_NESTING,
    OCCASIONAL_FIELDS,
    Event,
    occasional_fields,
)
from lorewell.schemas.events.keyed import value_text
from lorewell.schemas.events.roles import implied_role

_INLINE_FILE = regex.compile(r"data:[\w.+-]{1,40}/[\w.+-]{1,80};base64,[\w+/=-]*")
# Ids are left exactly as sent: masking or cleaning could make two of them one.
_FREE_TEXT = ("content", "speaker", "attachments", "signals", "metadata", "key", "value")


def scrub_text(text: str) -> str:
    scrubbed = _Scrubber().scrub(text)
    assert isinstance(scrubbed, str)
    return scrubbed


def scrub_event(raw: Mapping[str, object]) -> dict[str, object]:
    """The event's fields. Nulls count as missing, and unknown fields move under `metadata`."""
    given = {name: value for name, value in raw.items() if value is not None}
    common = (name for name in Event.model_fields if name not in OCCASIONAL_FIELDS)
    fields = {name: given.pop(name) for name in common if name in given}
    if "role" not in fields and (role := implied_role(given)):
        fields["role"] = role
    own = occasional_fields(fields.get("kind"), fields.get("role"))
    fields |= {name: given.pop(name) for name in own if name in given}
    if "value" in own and "value" in raw:
        fields["value"] = value_text(raw["value"])
    if given and isinstance(metadata := fields.get("metadata", {}), Mapping):
        fields["metadata"] = {**given, **metadata}
    if isinstance(content := fields.get("content"), list | tuple):
        fields["content"] = [_text_only(part) for part in content]
    scrubber = _Scrubber()
    for name, value in fields.items():
        if name in _FREE_TEXT or isinstance(value, Mapping | list | tuple):
            fields[name] = scrubber.scrub(value)
    if _is_secret(fields.get("key"), fields.get("value")):
        fields["value"] = MASK
    return fields


def _is_secret(key: object, value: object) -> bool:
    """Whether a fact's key shows its value to be a secret, as it would in a sentence."""
    if not (isinstance(key, str) and isinstance(value, str) and value):
        return False
    said = keyed.sentence(key, value)
    return is_secret_name(key) or mask(said) != said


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
        if isinstance(value, Enum):
            value = value.value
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
    return MASK if value and is_secret_name(name) else value
