"""Reads a tenant's types from a TOML or JSON file, or from the fields of a pydantic model."""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.fact_types import FactType, checked_types

Declaration = str | os.PathLike[str] | type[BaseModel] | Iterable[FactType | Mapping[str, object]]

_PARSERS = {".toml": tomllib.loads, ".json": json.loads}
_COLLECTIONS = (list, set, frozenset, tuple)


def read_types(declared: Declaration) -> tuple[FactType, ...]:
    if isinstance(declared, str | os.PathLike):
        return checked_types(_in_file(Path(declared)))
    if isinstance(declared, type) and issubclass(declared, BaseModel):
        return checked_types(_of_field(*each) for each in declared.model_fields.items())
    if isinstance(declared, Mapping | BaseModel) or not isinstance(declared, Iterable):
        raise InvalidInputError("A schema is a file, a pydantic model's class, or a list of types.")
    return checked_types(declared)


def _in_file(path: Path) -> list[dict[str, object]]:
    if not (parse := _PARSERS.get(path.suffix.lower())):
        raise InvalidInputError(f"{path.name}: a schema is a .toml or a .json file.")
    try:
        tables = parse(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{path.name} cannot be parsed: {error}") from None
    if not (isinstance(tables, dict) and all(isinstance(it, dict) for it in tables.values())):
        raise InvalidInputError(f"{path.name} must hold one table for each type, under its name.")
    return [{"name": name, **table} for name, table in tables.items()]


def _of_field(name: str, field: FieldInfo) -> dict[str, object]:
    """A list takes many values, and a Literal or an Enum lists them."""
    kinds = _within(field.annotation)
    values = [value for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
    for kind in kinds:
        if isinstance(kind, type) and issubclass(kind, Enum):
            values += [member.value for member in kind]
    examples = [
        example
        for each in field.examples or ()
        for example in (each if isinstance(each, _COLLECTIONS) else [each])
    ]
    given = {"description": field.description, "examples": examples}
    return {
        "name": name,
        **{part: it for part, it in given.items() if it},
        "values": values,
        "many": any((get_origin(kind) or kind) in _COLLECTIONS for kind in kinds),
        **(field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}),
    }


def _within(annotation: object) -> list[object]:
    return [annotation, *(each for inner in get_args(annotation) for each in _within(inner))]
