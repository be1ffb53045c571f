"""A training example, as a user's shard keeps it."""

from typing import Literal

from lorewell.schemas.base import Frozen

ExampleKind = Literal["sft", "preference", "rag", "triplets"]


class ExampleMessage(Frozen):
    role: str
    content: str


class Example(Frozen):
    """One training row, in no provider's format yet. For a triplet, the prompt is the query."""

    id: str
    """A hash of its kind and its words, so the same row from another user has the same id."""
    kind: ExampleKind
    prompt: tuple[ExampleMessage, ...]
    chosen: str
    rejected: str | None = None
    events: tuple[str, ...]
    """The ids of all events whose text or feedback it uses."""
    recall_id: str | None = None

    @property
    def texts(self) -> list[str]:
        rival = [] if self.rejected is None else [self.rejected]
        return [*(turn.content for turn in self.prompt), self.chosen, *rival]
