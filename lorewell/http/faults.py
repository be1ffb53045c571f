"""Lorewell's errors as HTTP answers, and back again."""

from lorewell.schemas import errors
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import LorewellError

EXPECTED_SHARDS = "Lorewell-Shards"
"""A header on calls to all servers: the shards that the caller expects this server to hold."""

# The first match wins, so subclasses come first.
_STATUSES: dict[type[LorewellError], int] = {
    errors.UnknownKeyError: 401,
    errors.AccessError: 403,
    errors.NotFoundError: 404,
    errors.StaleVersionError: 409,
    errors.TooLargeError: 413,
    errors.WrongOwnerError: 421,
    errors.InvalidInputError: 422,
    errors.RateLimitError: 429,
    errors.DiskFullError: 507,
    errors.TransientError: 503,
    LorewellError: 400,
}
_BY_NAME = {
    name: kind
    for name, kind in vars(errors).items()
    if isinstance(kind, type) and issubclass(kind, LorewellError)
}


class Fault(Frozen):
    error: str
    """The name of the exception that the Python client raises."""
    message: str

    @classmethod
    def of(cls, error: LorewellError) -> "Fault":
        known = next(kind for kind in type(error).__mro__ if kind.__name__ in _BY_NAME)
        return cls(error=known.__name__, message=str(error).encode(errors="replace").decode())

    def exception(self) -> LorewellError:
        return _BY_NAME.get(self.error, LorewellError)(self.message)


def status_of(error: LorewellError) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
