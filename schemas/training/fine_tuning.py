"""Fine-tuning: the training rows, the recipe and the report."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, Json, JsonValue

from lorewell.schemas.base import Frozen

Stage = Literal["sft", "dpo"]
Split = Literal["train", "test"]
Flaw = Literal["overlong", "control_tokens", "template"]
"""Why a row cannot be used to train a model."""

JsonObject = dict[str, JsonValue]


def _spoken(message: JsonObject) -> JsonObject:
    has_words = isinstance(message.get("content"), str) or message.get("tool_calls")
    if not (isinstance(message.get("role"), str) and has_words):
        raise ValueError("each message needs a role, and text as its content or else tool_calls")
    return message


Messages = Annotated[list[Annotated[JsonObject, AfterValidator(_spoken)]], Field(min_length=1)]
Rate = Annotated[float, Field(gt=0, le=1)]


class Prompted(Frozen):
    prompt: Messages
    tools: list[JsonObject] | Json[list[JsonObject]] | None = None
    """TRL takes them as a list, or as that list in a JSON string."""


class CompletionRow(Prompted):
    completion: Messages

    @property
    def replies(self) -> list[Messages]:
        return [self.completion]


class PreferenceRow(Prompted):
    chosen: Messages
    rejected: Messages

    @property
    def replies(self) -> list[Messages]:
        return [self.chosen, self.rejected]


Lesson = CompletionRow | PreferenceRow


class Recipe(Frozen):
    base_model: str = Field(min_length=1)
    chat_template: str | None
    only: Stage | None
    epochs: float = Field(gt=0, allow_inf_nan=False)
    batch_size: int = Field(ge=1)
    max_length: int = Field(ge=1)
    rank: int = Field(ge=1, le=1024)
    sft_rate: Rate
    dpo_rate: Rate
    seed: int = Field(ge=0, lt=2**32)


class Likelihood(Frozen):
    """The log-probability of one reply, given its prompt."""

    log_probability: float
    tokens: int

    @property
    def per_token(self) -> float:
        return self.log_probability / self.tokens


class HeldOutMeasures(Frozen):
    """Scores on held-out rows. A measure is None if there are no rows of its kind."""

    after: Stage | None
    """The stage just finished, or None before any training."""
    loss: float | None
    """Cross-entropy in nats, as a mean over all tokens of the examples' completions."""
    preference_accuracy: float | None
    """The share of pairs whose chosen reply has the higher mean log-probability per token."""
    reward_accuracy: float | None
    """The share of pairs whose chosen reply gained more log-probability in this stage."""


class RowCount(Frozen):
    stage: Stage
    split: Split
    used: int
    left_out: dict[Flaw, int]


class TrainingReport(Frozen):
    """The result of a fine-tuning run. It holds no text from any row."""

    dataset: Path
    adapter: Path
    recipe: Recipe
    device: str
    libraries: dict[str, str]
    rows: tuple[RowCount, ...]
    measures: tuple[HeldOutMeasures, ...]
    traced: bool
    """Whether an erasure's receipt will name this model."""
    notes: tuple[str, ...]
    seconds: float
