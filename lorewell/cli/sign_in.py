"""The link that signs in to the console of a folder's server."""

import sys
from pathlib import Path

from lorewell.infra.store import server_address
from lorewell.schemas.errors import LorewellError


def sign_in_link(home: Path) -> str:
    """The key goes in the fragment, which a browser sends to no server or proxy."""
    if not (posted := server_address.read(home)):
        raise LorewellError(f"No server runs on {home}. Start one with `lorewell serve`.")
    url, key = posted
    return f"{url}/console/#key={key}"


def console_address(home: Path) -> str:
    """What to announce. Only a terminal is shown the key, because others may read a log."""
    link = sign_in_link(home)
    if sys.stdout.isatty():
        return link
    return f"{link.partition('#')[0]} (`lorewell console` prints a link that signs in)"
