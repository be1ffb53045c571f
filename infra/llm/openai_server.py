"""HTTP requests to an OpenAI-compatible server, with its API key, retries and errors."""

import json
import random
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from lorewell.schemas.errors import InvalidInputError

if TYPE_CHECKING:
    import httpx2
    import openai

MAX_WAIT = 60.0
_OWN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_THIS_MACHINE = {"localhost", "127.0.0.1", "::1"}
_REFUSALS = {400, 413, 422}
_TOO_LONG = re.compile(
    r"(?i)context[ _](length|size|window)|too (long|large)|too many tokens|maximum context"
)
_WORTH_RETRYING = {408, 409, 429}
_MEANINGS = {
    401: "refused the API key",
    402: "wants payment",
    403: "denied access to this API key",
    404: "knows no such model or path; its URL usually ends in /v1",
    429: "is limiting requests or the quota is spent",
}


class OutageError(Exception):
    """The server gave no answer. The message completes the words "The server ..."."""

    def __init__(
        self, what: str, *, retry_after: float | None = None, request_may_be_why: bool = False
    ) -> None:
        super().__init__(what)
        self.retry_after = retry_after
        """The least wait before another try, or None if no try will help."""
        self.request_may_be_why = request_may_be_why


class RefusedError(Exception):
    """The server will not take this request as it is."""

    def __init__(self, status: int, complaint: str) -> None:
        super().__init__(f"refused the request (HTTP {status})")
        self.status = status
        self.complaint = complaint.lower()
        """The error's body. Never show it: servers echo the request in it."""

    @property
    def is_for_length(self) -> bool:
        return self.status == 413 or bool(_TOO_LONG.search(self.complaint))


class OpenAIServer:
    def __init__(
        self, base_url: str, api_key: str | None, *, timeout: float, retries: int, retry_wait: float
    ) -> None:
        self._url, _, query = base_url.strip().partition("?")
        self._query = dict(parse_qsl(query))
        self._host = _host_of(self._url)
        self._api_key = (api_key or "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InvalidInputError("The API key holds characters that no key has. Copy it again.")
        self._timeout, self._retries, self._retry_wait = timeout, retries, retry_wait

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """The server's JSON answer, after waiting out a short outage."""
        for attempt in range(self._retries):
            try:
                return self._post_once(path, body)
            except OutageError as outage:
                if outage.retry_after is None or outage.retry_after > MAX_WAIT:
                    raise
                back_off = min(self._retry_wait * 2**attempt, MAX_WAIT)
                time.sleep(max(outage.retry_after, back_off * random.uniform(0.75, 1)))
        return self._post_once(path, body)

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    def _post_once(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        import httpx2
        import openai

        # `from None` throughout: the SDK's errors quote the server, which may quote the prompt.
        try:
            raw = self._client.post(path, body=body, cast_to=bytes)
        except openai.APIStatusError as error:
            raise _failure(error.response) from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ReadTimeout):
                what = f"did not answer within {self._timeout:g} s"
                raise OutageError(what, retry_after=0, request_may_be_why=True) from None
            raise OutageError(f"at {self._host} cannot be reached", retry_after=0) from None
        try:
            answer = json.loads(raw.decode(errors="replace"))
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise OutageError("did not answer in JSON; its URL usually ends in /v1")
        if answer.get("error"):  # Gateways report their upstream's failure under status 200.
            raise OutageError("reported an error", retry_after=0, request_may_be_why=True)
        return answer

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import httpx2
        import openai

        return openai.OpenAI(
            base_url=self._url,
            default_query=self._query,
            api_key="set-by-the-hook",
            timeout=self._timeout,
            max_retries=0,
            http_client=httpx2.Client(
                follow_redirects=False,
                trust_env=self._host not in _THIS_MACHINE,  # Never use a proxy for localhost.
                event_hooks={"request": [self._keep_own_headers]},
            ),
        )

    def _keep_own_headers(self, request: "httpx2.Request") -> None:
        # The SDK adds keys and ids from OPENAI_* variables, which were meant for another server.
        for name in set(request.headers) - _OWN_HEADERS:
            del request.headers[name]
        if self._api_key:
            request.headers["authorization"] = f"Bearer {self._api_key}"
            if "api-version" in self._query:  # Azure, which takes a bearer for an Entra token.
                request.headers["api-key"] = self._api_key


def _host_of(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0:
            return parts.hostname

    raise InvalidInputError("A model server's URL must look like http://localhost:11434/v1.")


def _failure(response: "httpx2.Response") -> OutageError | RefusedError:
    status = response.status_code
    # llama.cpp and Ollama answer 500 to an input that is too long.
    if status in _REFUSALS or (status == 500 and _TOO_LONG.search(response.text)):
        return RefusedError(status, response.text)
    usual = "redirects elsewhere; set its final URL" if status < 400 else "is down or busy"
    passes = status in _WORTH_RETRYING or status >= 500
    return OutageError(
        f"{_MEANINGS.get(status, usual)} (HTTP {status})",
        retry_after=_seconds(response.headers.get("retry-after", "0")) if passes else None,
        request_may_be_why=status == 500,
    )


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0
