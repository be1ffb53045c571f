"""The base classes of all models, and `digest`, which derives ids."""

import hashlib
import json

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


def digest(*parts: object, length: int = 16) -> str:
    """A stable hexadecimal id. Ids are derived, not random, so a replay gets the same ones."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:length]
