"""Catches a failure in one user's work, so that the other users' work goes on."""

import logging
import traceback
from collections.abc import Callable, Iterable
from typing import TypeVar

from lorewell.schemas.errors import LorewellError, StaleVersionError
from lorewell.schemas.events.event import Scope

Result = TypeVar("Result")

log = logging.getLogger("lorewell")

OVERTAKEN = "changed during the run; the next run takes it up"


def failure(scope: Scope, work: Callable[[], object]) -> str | None:
    """Runs one user's work. Returns why it failed, if it did; that user then stays due."""
    try:
        work()
    except StaleVersionError:
        return OVERTAKEN
    except LorewellError as error:
        return str(error)
    except Exception as error:  # noqa: BLE001
        # The frames without the message, which might quote a user.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s for user %s:\n%s", type(error).__name__, scope.key, frames)
        return f"a step raised {type(error).__name__}"
    return None


def for_each(scopes: Iterable[Scope], work: Callable[[Scope], Result]) -> list[Result]:
    """Does every user's work that can be done, and only then raises the first failure."""
    results: list[Result] = []
    first: Exception | None = None
    for scope in scopes:
        try:
            results.append(work(scope))
        except Exception as error:  # noqa: BLE001
            error.add_note(f"It concerns user {scope.key}.")
            first = first or error
    if first:
        raise first
    return results
