"""A tenant's own types of fact, and the versions of its schema."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Self

from pydantic import (
    AwareDatetime,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, explain
from lorewell.schemas.memory.statement import FORGET, PRIVATE, SAID, Category

MAX_TYPES = 50
WITHHELD = "[not stored]"
"""Stands in for a sentence or a value of a type that is never stored."""
MARKED_VALUE = re.compile(r"\[([^\[\]]*\w[^\[\]]*)\]")
_BARE_VALUE_WORDS = 3

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


class FactType(Frozen):
    """A kind of fact that matters to a product, or that it must not keep."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(max_length=60, pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$")
    """In snake case. It is the predicate of its facts."""
    description: _Text
    examples: tuple[_Text, ...] = Field(min_length=1, max_length=20)
    """What a user might say, with the value in brackets: "I'm on the [Pro] plan"."""
    values: tuple[_Text, ...] = Field(default=(), max_length=200)
    """If any are given, no other value is taken."""
    many: bool = False
    """A user may have several values at once. Otherwise a new one replaces the last."""
    lasts_days: float | None = Field(default=None, gt=0, le=36_500)
    """For how long a value holds after it was last said."""
    always_told: bool = False
    never_stored: bool = False
    category: Category = "other"

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.name in (SAID, FORGET, PRIVATE):
            raise ValueError("name: is one of Lorewell's own, so choose another")
        if self.never_stored and (self.always_told or self.lasts_days or self.values):
            raise ValueError("never_stored rules out always_told, lasts_days and values")
        for number, example in enumerate(self.sentences, 1):
            if not any(map(str.isalnum, example)):
                raise ValueError(f"examples: number {number} has no word")
            if not (self.never_stored or MARKED_VALUE.search(example)):
                raise ValueError(
                    f"examples: number {number} needs its value in brackets, as in "
                    '"I am on the [Pro] plan"'
                )
        return self

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")

    def plainly(self, value: str) -> str:
        return f"My {self.label} is {value}."

    @property
    def sentences(self) -> list[str]:
        """The examples. One that is a bare value is put in a sentence."""
        return [
            self.plainly(f"[{each}]")
            if len(each.split()) <= _BARE_VALUE_WORDS and not (self.never_stored or "[" in each)
            else each
            for each in self.examples
        ]


class Schema(Frozen):
    """One version of a tenant's types."""

    tenant: str
    version: int
    types: tuple[FactType, ...]
    set_at: AwareDatetime

    @property
    def withholds(self) -> bool:
        return any(each.never_stored for each in self.types)

    def named(self, name: str) -> FactType | None:
        """The type that a key or a predicate means, however it is spelled."""
        plain = re.sub(r"[\W_]", "", name.casefold())
        return next((each for each in self.types if each.name.replace("_", "") == plain), None)


def checked_types(given: Iterable[FactType | Mapping[str, object]]) -> tuple[FactType, ...]:
    """Refuses a bad schema with an error that names the type and its field."""
    types = []
    for number, each in enumerate(given, 1):
        try:
            types.append(FactType.model_validate(each))
        except ValidationError as error:
            name = each.get("name") if isinstance(each, Mapping) else None
            raise InvalidInputError(f"Type {name or number!r}: {explain(error)}") from None
    if len(types) > MAX_TYPES:
        raise InvalidInputError(f"A schema has at most {MAX_TYPES} types.")
    for name, times in Counter(each.name for each in types).items():
        if times > 1:
            raise InvalidInputError(f"Type {name!r} is declared twice.")
    return tuple(types)
