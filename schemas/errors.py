"""Lorewell's errors. No message holds users' text, because messages reach logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


class LorewellError(Exception):
    """Something that the caller or the operator can put right. The message says how."""


class TransientError(LorewellError):
    """An outside service is down or busy. The same call may work later."""


class InvalidInputError(LorewellError, ValueError):
    """An argument, a row or a whole file cannot be used as it is."""


class UnknownMemberError(InvalidInputError):
    """A group export does not show who the user is. Unlike any other, its message names people."""


class NotFoundError(LorewellError, LookupError):
    """No such id in this scope."""


class TooLargeError(InvalidInputError):
    """The request is over the server's size limit."""


class AccessError(LorewellError):
    """The key's role, tenant or user does not allow this, or the user has no grant."""


class UnknownKeyError(AccessError):
    """The API key is missing, unknown or revoked."""


class RateLimitError(TransientError):
    """The key is over its rate limit, or the server has too many requests waiting."""


class WrongOwnerError(TransientError):
    """The shard is on another server, or is being moved to one."""


class StoreInUseError(LorewellError):
    """Another process has the store open."""


class NewerFormatError(LorewellError):
    """A later release wrote this store or export."""


class StaleVersionError(TransientError):
    """The user changed between a step's read and its write."""


class DiskFullError(TransientError):
    """There is no room to write. The store is intact, and works again once there is."""


class EncoderError(LorewellError):
    """The encoder cannot be loaded, or is not the one that made the stored vectors."""


class LLMUnavailableError(TransientError):
    """The LLM server is down, busy or refuses the key. It does not count as a try for any turn."""


class LLMReplyError(LorewellError):
    """The LLM gave no usable reply to this prompt. It counts as one try for the turns in it."""


class TokenCapError(LorewellError):
    """The next LLM call could pass the spending cap. Its work waits for the next run."""


def explain(error: ValidationError) -> str:
    """What is wrong with which field, in one line and without the values."""
    problems = {
        ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
        for problem in error.errors()
    }
    return "; ".join(sorted(problems))


@contextmanager
def validating(prefix: str = "") -> Iterator[None]:
    """Raises pydantic's ValidationError as an InvalidInputError, which quotes no value."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInputError(prefix + explain(error)) from None


def checked(model: type[Model], **fields: object) -> Model:
    """Builds a model from a caller's arguments, refusing bad ones with Lorewell's own error."""
    with validating():
        return model.model_validate(fields)


def check_encodable(**texts: object) -> None:
    """Refuses lone surrogates in text that goes to a database or a path, bypassing the models."""
    for name, text in texts.items():
        if isinstance(text, str) and any("\ud800" <= char <= "\udfff" for char in text):
            raise InvalidInputError(f"{name}: must be valid Unicode, with no lone surrogate")
