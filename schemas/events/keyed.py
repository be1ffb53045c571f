"""The key and the value of a fact that a product sets."""

import math
from datetime import date
from enum import Enum
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import to_jsonable_python

MAX_KEY_CHARS = 100
MAX_VALUE_CHARS = 2_000
ENDED = ""
"""The value of an event that ends a fact. Unlike a null, no serialiser leaves it out."""

Scalar = str | int | float | bool | date | None


def value_text(given: object) -> object:
    """A scalar as one line of text. Anything else comes back as it is, to be refused."""
    match given:
        case None:
            return ENDED
        case Enum() | date():  # As they are when sent over HTTP.
            return value_text(to_jsonable_python(given, fallback=str))
        case bool():
            return str(given).lower()
        case float() if not math.isfinite(given):
            return given
        case float() if given.is_integer():  # Data frames turn integers into floats.
            return str(int(given))
        case str() | int() | float():
            return " ".join(str(given).split())
    return given


def _checked_value(given: object) -> str:
    if not isinstance(text := value_text(given), str):
        raise ValueError("must be text, a finite number, a boolean, or null to end the fact")
    if len(text) > MAX_VALUE_CHARS:
        raise ValueError(f"must have at most {MAX_VALUE_CHARS:,} characters")
    return text


def _checked_key(key: str) -> str:
    if not any(map(str.isalnum, key)):
        raise ValueError("must have a letter or a digit")
    return " ".join(key.split())


Key = Annotated[str, Field(max_length=MAX_KEY_CHARS), AfterValidator(_checked_key)]
Value = Annotated[
    str | None, BeforeValidator(_checked_value, json_schema_input_type=str | float | bool | None)
]
