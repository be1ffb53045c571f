"""Asks a server for a prompt. Importing Lorewell's own client would take a second."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lorewell.infra.store import server_address

_Answer = tuple[int, dict[str, Any]]

_PAUSE_SECONDS = 0.05
# A prompt's budget also pays for the two messages that carry the blocks.
_MESSAGE_TOKENS = 50


class NoMemoryError(Exception):
    """The message is for the user, and quotes nothing that was said."""


def ask_for_prompt(home: Path, budget: int, arguments: Mapping[str, object]) -> dict[str, Any]:
    """A `Prompt` with no history and `budget` tokens of memory, as JSON."""
    sizes = {"memory_budget": budget, "budget": budget + _MESSAGE_TOKENS}
    body = json.dumps({"history": [], **sizes, **arguments}).encode()
    urls, key = os.environ.get("LOREWELL_URL"), os.environ.get("LOREWELL_API_KEY")
    status, answer = _ask_each(urls, home, key, body) if urls else _ask_own(home, key, body)
    if status != HTTPStatus.OK:
        raise NoMemoryError(f"The server answered {status}. {answer.get('message', '')}")
    return answer


def _ask_each(urls: str, home: Path, key: str | None, body: bytes) -> _Answer:
    """Asks until it finds the server that holds the user."""
    for url in (each.strip().rstrip("/") for each in urls.split(",")):
        try:
            answer = _post(url, key or server_address.key_for(home, url), body)
        except (OSError, ValueError) as error:
            raise NoMemoryError(f"No Lorewell answers at {url} ({type(error).__name__}).") from None
        if answer[0] != HTTPStatus.MISDIRECTED_REQUEST:
            break
    return answer


def _ask_own(home: Path, key: str | None, body: bytes) -> _Answer:
    """Asks the folder's server. If there is none or it is stopping, the worker starts one."""
    while True:
        if (posted := server_address.read(home)) and server_address.key_for(home, posted[0]):
            with suppress(ConnectionError):
                return _post(posted[0], key or posted[1], body)
        time.sleep(_PAUSE_SECONDS)


def _post(url: str, key: str | None, body: bytes) -> _Answer:
    address = urlsplit(url)
    connect = HTTPSConnection if address.scheme == "https" else HTTPConnection
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {(key or '').strip()}"}
    with closing(connect(address.netloc)) as connection:
        connection.request("POST", f"{address.path}/v1/prompt", body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())
