"""The weights by which recall ranks."""

from typing import Self

from pydantic import ConfigDict, model_validator

from lorewell.schemas.base import Frozen

Row = tuple[float, ...]


class Weights(Frozen):
    """A memory's log-odds: `bias + linear . x + output . relu(hidden x + hidden_bias)`.

    `x` holds the named signals, and each row of `hidden` has a weight for each of them.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    encoder: str | None = None
    """The identity of the encoder that they were fitted with. None suits any."""
    about: str = ""
    """What they were fitted on."""
    signals: tuple[str, ...]
    bias: float
    linear: Row
    hidden: tuple[Row, ...] = ()
    hidden_bias: Row = ()
    output: Row = ()

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if {len(row) for row in (self.linear, *self.hidden)} != {len(self.signals)}:
            raise ValueError("`linear` and each row of `hidden` need one weight for each signal")
        if not len(self.hidden) == len(self.hidden_bias) == len(self.output):
            raise ValueError("`hidden`, `hidden_bias` and `output` must be equally long")
        return self
