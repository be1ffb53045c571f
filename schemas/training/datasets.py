"""Metadata of training data sets, and of the models trained on them."""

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
    """The data set's version. 0 if the data set was on another server."""
    users: tuple[str, ...]
    """The keys of the users in its training data, kept after the version's files are gone."""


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
    """The models known to have been trained on it."""
    basis: str
    """Internal: changes whenever the stored examples do."""
