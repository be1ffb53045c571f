"""Finding the store from a program that need not be its owner."""

from typing import Any

from lorewell.client import Lorewell
from lorewell.http.backend.client import Remote
from lorewell.infra.store import server_address
from lorewell.schemas.errors import StoreInUseError
from lorewell.settings import read_settings


def connect(**options: Any) -> Lorewell:
    """The owners at `LOREWELL_URL`, or the one serving `LOREWELL_HOME`, or else that folder."""
    try:
        return Lorewell(**options)
    except StoreInUseError:
        if found := running_server(**options):
            return found
        raise


def running_server(**options: Any) -> Remote | None:
    """As `connect`, but it never opens a folder."""
    settings = read_settings(home=options.pop("home", None), api_key=options.pop("api_key", None))
    if settings.url:
        return Remote(settings.url, api_key=settings.api_key, **options)
    if found := server_address.read(settings.home.expanduser()):
        url, local_key = found
        return Remote(url, api_key=settings.api_key or local_key, **options)
    return None
