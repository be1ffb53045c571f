"""What all models share."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # Error messages reach logs and Prefect's database, where users' text must never go.
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, use_attribute_docstrings=True)


def digest(*parts: object, length: int = 16) -> str:
    """A stable hexadecimal id. Ids are derived, never drawn, so that a replay finds its own."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:length]
