"""The data sets that training examples are written to."""

from typing import Literal

from pydantic import AwareDatetime

from lorewell.schemas.base import Frozen
from lorewell.schemas.reports import GateResult
from lorewell.schemas.training.examples import ExampleKind

Split = Literal["train", "test"]


class TrainedModel(Frozen):
    tenant: str
    name: str
    version: int
    """Of the data set. 0 if that lay with another owner."""
    users: tuple[str, ...]
    """Their keys, which outlast the version's files."""


class Dataset(Frozen):
    """One version of a tenant's training data."""

    tenant: str
    version: int
    folder: str
    made_at: AwareDatetime
    rows: dict[ExampleKind, dict[Split, int]]
    users: dict[Split, int]
    duplicates: int = 0
    withheld: int = 0
    """Rows that failed a gate."""
    removed: int = 0
    """Rows that were taken out later, for an erasure, retention or an opt-out."""
    gates: tuple[GateResult, ...] = ()
    models: tuple[str, ...] = ()
    """Those that are known to have been trained on it."""
    basis: str
    """Internal: changes whenever the stored examples do."""
