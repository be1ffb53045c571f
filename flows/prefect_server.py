"""Connects to the Prefect server, and explains a failure."""

import os
import secrets

from prefect import get_client
from prefect.context import refresh_global_settings_context
from prefect.exceptions import PrefectHTTPStatusError
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, get_current_settings, temporary_settings

from lorewell.schemas.errors import AccessError, TransientError


def connect() -> None:
    """Reaches the configured Prefect server, or starts a temporary one if there is none."""
    if not get_current_settings().api.url:
        _draw_login()
    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise TransientError(
                f"No Prefect server answers at {client.api_url}. Start it, or unset "
                "PREFECT_API_URL to use a temporary one."
            )


def _draw_login() -> None:
    """A temporary server listens on loopback too, and writes to the account's lasting database."""
    login = f"lorewell:{secrets.token_urlsafe(32)}"
    os.environ.update(PREFECT_API_AUTH_STRING=login, PREFECT_SERVER_API_AUTH_STRING=login)
    refresh_global_settings_context()


def reach_server(timeout: float) -> str | None:
    """Tests the login and returns host:port. If no server is set, returns None and starts none."""
    if not (url := get_current_settings().api.url):
        return None
    # What stands before an @ is a login.
    host = url.rpartition("@")[2].split("://")[-1].split("/")[0].split("?")[0]
    try:
        with (
            temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
            get_client(httpx_settings={"timeout": timeout}, sync_client=True) as client,
        ):
            client.api_version()  # The health route would let any login through.
    except Exception as error:  # noqa: BLE001 - Prefect wraps some of httpx's errors, not others.
        if isinstance(error, PrefectHTTPStatusError) and error.response.status_code in (401, 403):
            raise AccessError(
                f"The Prefect server at {host} refused the login. Check PREFECT_API_KEY or"
                " PREFECT_API_AUTH_STRING."
            ) from None
        raise TransientError(
            f"No Prefect server answers at {host}. Start it, and check that"
            " PREFECT_API_URL ends in /api; or unset that, to use a temporary one."
        ) from None
    return host
