"""A method's arguments and result as JSON, worked out from its annotations."""

import inspect
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, create_model
from pydantic_core import PydanticSerializationError, to_jsonable_python

from lorewell.schemas.errors import InvalidInputError, check_encodable

Arguments = dict[str, Any]

_BYTES = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_ARGUMENTS = _BYTES | ConfigDict(extra="forbid", hide_input_in_errors=True)


def _as_id(given: object) -> object:
    """An id may be given as a number, as in events."""
    check_encodable(id=given)
    return str(given) if type(given) is int else given


def _whole_characters(given: object) -> object:
    return json.loads(json.dumps(given, ensure_ascii=False).encode(errors="ignore"))


_ID = BeforeValidator(_as_id)
ECHOED = BeforeValidator(_whole_characters)
"""For JSON that comes back in the result, which cannot hold a lone surrogate."""


class Signature:
    """`fields` add to the method's parameters, or give one another type on the wire.

    A field of None is a parameter that cannot be sent, and keeps its default.
    """

    def __init__(self, method: Callable[..., object], **fields: object) -> None:
        self.name = method.__name__
        self.doc = inspect.getdoc(method) or ""
        self._signature = inspect.signature(method)
        self._hints = get_type_hints(method)
        self._fields = fields
        self.returns = self._hints["return"]
        self.streams = self.returns == Iterator[bytes]

    @cached_property
    def arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {name: (kind, ...) for name, kind in self._fields.items()}
        for name, parameter in list(self._signature.parameters.items())[1:]:
            if name in self._fields and self._fields[name] is None:
                del fields[name]
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            kind = self._fields.get(name) or _eager(self._hints[name])
            is_id = name.endswith("_id") or name in ("tenant", "space", "project")
            fields[name] = (Annotated[kind, _ID] if is_id else kind, default)
        title = self.name.title().replace("_", "") + "Arguments"
        return create_model(title, __config__=_ARGUMENTS, **fields)

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        # A bare model would refuse the configuration, and a union takes it.
        return TypeAdapter(self.returns | None, config=_BYTES)

    def bind(self, *args: object, **kwargs: object) -> Arguments:
        """Raises the TypeError that the method itself would."""
        return dict(list(self._signature.bind(None, *args, **kwargs).arguments.items())[1:])


def given(arguments: BaseModel) -> Arguments:
    return {name: getattr(arguments, name) for name in arguments.model_fields_set}


def encode(value: object) -> bytes:
    """As JSON. A lone surrogate has no UTF-8 form, so it is sent as a backslash escape."""
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False).encode(
            errors="backslashreplace"
        )
    except (PydanticSerializationError, RecursionError, TypeError, ValueError):
        raise InvalidInputError("An argument cannot be sent as JSON.") from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, BaseModel | bytes):
        return list(value)
    return to_jsonable_python(value, bytes_mode="base64")


def _eager(annotation: Any) -> Any:
    """Pydantic checks an Iterable only as it is consumed, which is too late to refuse a call."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Iterable, Collection, Sequence):
        return list[_eager(inner[0])]  # type: ignore[misc]
    if origin in (Union, UnionType):
        return reduce(or_, map(_eager, inner))
    return annotation
