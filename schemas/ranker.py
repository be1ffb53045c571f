"""The recall ranker's weights, their version history, and the trials of new versions."""

from datetime import datetime
from typing import Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError

Row = tuple[float, ...]

_KEPT_VERSIONS = 10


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


class Trial(Frozen):
    """How a refitted ranker compared with the serving one, on users that it was not fitted on."""

    tenant: str
    at: AwareDatetime
    promoted: bool
    reason: str
    recalls: int
    users: int
    """How many recalls and users it was tested on."""
    gain: float | None = None
    """The gain in how high approved items rank (a score of 0 to 1), averaged over users."""
    z_recalls: float | None = None
    t_users: float | None = None
    """The gain in standard errors, treating recalls (z) or users (t) as independent."""
    basis: str = Field(default="", repr=False)
    """Internal: changes whenever the evidence does."""


class RankerVersion(Frozen):
    number: int
    made_at: AwareDatetime | None = None
    trial: Trial | None = None
    """None if it was set by hand."""
    base: int = 0
    """The version that it was refitted from, or its own if set by hand. 0 is the default ranker."""


class RankerHistory(Frozen):
    serving: int = 0
    """A version's number, or 0 for the default ranker."""
    versions: tuple[RankerVersion, ...] = ()
    last_trial: Trial | None = None


class Lineage(RankerHistory):
    """A tenant's rankers, with their weights."""

    weights: dict[int, Weights] = {}  # noqa: RUF012
    ranker_epoch: int = Field(default=0, alias="reign")
    """Rises whenever another version begins to serve."""

    @property
    def current(self) -> RankerVersion | None:
        return next((each for each in self.versions if each.number == self.serving), None)

    def with_version(self, weights: Weights, at: datetime, trial: Trial | None = None) -> Self:
        number = max(self.weights, default=0) + 1
        base = number if trial is None else self.current.base if self.current else 0
        new = RankerVersion(number=number, made_at=at, trial=trial, base=base)
        recent = [*self.versions, new][-_KEPT_VERSIONS:]
        needed = {each.number for each in recent} | {each.base for each in recent}
        update = {
            "versions": tuple(each for each in (*self.versions, new) if each.number in needed),
            "weights": {n: w for n, w in (self.weights | {number: weights}).items() if n in needed},
        }
        return self.model_copy(update=update).switched(number)

    def switched(self, to: int | None) -> Self:
        """A copy that serves version `to`; by default, the one before the serving one."""
        if to is None:
            to = max((number for number in self.weights if number < self.serving), default=0)
        if to and to not in self.weights:
            raise InvalidInputError(f"The versions are {[*self.weights]}, and 0 is the default.")
        return self.model_copy(
            update={"serving": to, "ranker_epoch": self.ranker_epoch + (to != self.serving)}
        )

    def after(self, trial: Trial, winner: Weights | None) -> Self:
        tried = self.model_copy(update={"last_trial": trial})
        return tried.with_version(winner, trial.at, trial) if winner else tried


class Judgement(Frozen):
    """A recall in which feedback approved an item, for refitting the ranker. It holds no text."""

    user: str
    signals: str
    approval: Row
    """For each column of the signals, in the order shown."""
    ranker_epoch: int


class Evidence(Frozen):
    """What one server contributes to refitting a tenant's ranker."""

    base: Weights
    ranker_epoch: int
    last_trial: Trial | None
    judgements: tuple[Judgement, ...]
