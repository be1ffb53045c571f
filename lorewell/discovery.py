"""Finding the store from a program that may or may not be the one that holds it."""

from typing import Unpack

from lorewell.client import FilePath, Lorewell
from lorewell.infra.store import server_address
from lorewell.options import ClientOptions
from lorewell.schemas.errors import StoreInUseError
from lorewell.settings import read_settings


def connect(home: FilePath | None = None, **options: Unpack[ClientOptions]) -> Lorewell:
    """Uses the servers at `LOREWELL_URL`, the one serving `LOREWELL_HOME`, or else that folder."""
    try:
        return Lorewell(home, **options)
    except StoreInUseError:
        if found := running_server(home, **options):
            return found
        raise


def running_server(
    home: FilePath | None = None, **options: Unpack[ClientOptions]
) -> Lorewell | None:
    """As `connect`, but it never opens a folder."""
    settings = read_settings(home=home, api_key=options.get("api_key"))
    if settings.url:
        options["url"] = settings.url
    elif found := server_address.read(settings.home.expanduser()):
        options["url"], local_key = found
        options["api_key"] = settings.api_key or local_key
    else:
        return None
    return Lorewell(**options)
