"""What the readers of other products' exports share: a lenient model, and the record of a turn."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import AfterValidator, ValidationError, model_validator

from lorewell.infra.importers.names import plain_name
from lorewell.infra.importers.records import Record, Skip
from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.errors import explain


class Exported(Frozen):
    """A part of an export. Keys that it does not name are ignored."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_missing(cls, given: object) -> object:
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value is not None}
        return given


class Block(Exported):
    """A part of a message, as Claude's products write it."""

    type: Annotated[str, AfterValidator(plain_name)] = "text"
    text: str = ""

    @property
    def machinery(self) -> Skip | None:
        if "tool" in self.type:
            return Skip.TOOL
        return Skip.REASONING if "thinking" in self.type else None


def spoken(blocks: Iterable[Block]) -> list[str]:
    """What was typed, and the transcript of what was said aloud."""
    return [block.text for block in blocks if block.text and not block.machinery]


def why_wordless(blocks: Sequence[Block]) -> Skip | None:
    """None if there are only blocks of text."""
    otherwise = Skip.MEDIA if any(block.type != "text" for block in blocks) else None
    return next((block.machinery for block in blocks if block.machinery), otherwise)


def turn(
    product: str,
    place: str,
    origin: object,
    text: str,
    *,
    written: str | None = None,
    delay: int = 0,
    **fields: object,
) -> Record:
    """`origin` is what the product knows the message by. Without one, ingest derives the id.

    `written` is the text as the export has it, where `text` may differ from one export to the next.
    """
    # The id covers the text too, because a message that is edited or continued keeps its origin.
    mark = digest(origin, (written or text).encode(errors="ignore").decode())
    own = {"event_id": origin and f"{product}-{mark}", "content": text, "imported_from": product}
    return Record.of(place, own | fields, delay=delay)


def misfit(place: str, value: object, expected: str, error: ValidationError) -> Record:
    return Record(place, value, problem=f"is not {expected} ({explain(error)})")
