"""What the readers of other products' exports share: a lenient model, and the record of a turn."""

from collections.abc import Iterable

from pydantic import ValidationError, model_validator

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

    type: str = "text"
    text: str = ""


def why_wordless(blocks: Iterable[Block]) -> Skip | None:
    """None if there are only blocks of text."""
    kinds = {block.type for block in blocks} - {"text"}
    if any("tool" in kind for kind in kinds):
        return Skip.TOOL
    if any("thinking" in kind for kind in kinds):
        return Skip.REASONING
    return Skip.MEDIA if kinds else None


def turn(
    product: str, place: str, origin: object, text: str, *, delay: int = 0, **fields: object
) -> Record:
    """`origin` is what the product knows the message by. Without one, ingest derives the id."""
    # The id covers the text too, because a message that is edited or continued keeps its origin.
    mark = digest(origin, text.encode(errors="ignore").decode())
    own = {"event_id": origin and f"{product}-{mark}", "content": text, "imported_from": product}
    return Record.of(place, own | fields, delay=delay)


def misfit(place: str, value: object, expected: str, error: ValidationError) -> Record:
    return Record(place, value, problem=f"is not {expected} ({explain(error)})")
