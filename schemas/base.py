"""The base classes of all models, and `digest`, which derives ids."""

import hashlib
import json
from typing import Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # Error messages reach logs and Prefect's database, where users' text must never go.
    model_config = ConfigDict(
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        # An alias is the name under which a field is stored.
        validate_by_name=True,
        serialize_by_alias=True,
    )


class Tally(Frozen):
    """A report whose fields add up over batches."""

    def __add__(self, other: Self) -> Self:
        return self.model_copy(update={name: mine + getattr(other, name) for name, mine in self})


def digest(*parts: object, length: int = 16) -> str:
    """A stable hexadecimal id. Ids are derived, not random, so a replay gets the same ones."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:length]
