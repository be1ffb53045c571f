"""Routes for the console's static files and its private API, which any release may change."""

from collections.abc import Callable
from importlib import resources
from pathlib import PurePath

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from lorewell.http.operations import OPERATIONS, Extent, Operation, Pace
from lorewell.schemas.api.access import KeyRole
from lorewell.schemas.api.console import ScopeKey
from lorewell.schemas.errors import NotFoundError
from lorewell.server.console.service import ConsoleService
from lorewell.server.permission import may
from lorewell.server.routes import add_operation
from lorewell.server.state import ServerState

_API = "/console/api"
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_FILES = {
    file.name: file
    for file in (resources.files(__package__) / "static").iterdir()
    if PurePath(file.name).suffix in _TYPES
}
_HEADERS = {
    # With trusted types required and none allowed, the browser refuses to parse any text as HTML.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

PAGE_PATHS = frozenset({"/", "/console", "/console/", *(f"/console/{name}" for name in _FILES)})
"""Served without a key: they hold no data, and the sign-in form is among them."""


def _operation(
    method: Callable[..., object],
    extent: Extent,
    pace: Pace = "read",
    role: KeyRole = "read",
    **fields: object,
) -> Operation:
    """A console operation. It covers only the shards that this server holds."""
    return Operation(method, [role], pace, extent, "any", _API, **fields)


CONSOLE_OPERATIONS = (
    _operation(ConsoleService.user, "user"),
    _operation(ConsoleService.has_opted_out, "user"),
    _operation(ConsoleService.explain, "user"),
    # Writers pause for a "read". These scan a whole history, so they are "slow" instead.
    _operation(ConsoleService.memories, "user", "slow"),
    _operation(ConsoleService.changes, "user", "slow"),
    _operation(ConsoleService.overview, "user", "slow"),
    _operation(ConsoleService.tagged_passages, "user", "slow"),
    _operation(ConsoleService.graph, "user", "slow"),
    _operation(ConsoleService.sessions, "user", "slow"),
    _operation(ConsoleService.conversation, "user", "slow"),
    _operation(ConsoleService.users, "tenant", "slow"),
    _operation(ConsoleService.user_by_key, "tenant", key=ScopeKey),
    _operation(ConsoleService.page_of_proposals, "tenant", "slow", "admin"),
    _operation(ConsoleService.runs, "store"),
    _operation(ConsoleService.held_by_run, "store", "slow"),
    _operation(ConsoleService.spending, "store"),
    _operation(ConsoleService.changes_of_run, "store", "slow"),
    _operation(ConsoleService.letters, "store", "slow", "admin"),
)


def add_console(app: FastAPI, server: ServerState) -> None:
    service = ConsoleService(server)
    for operation in CONSOLE_OPERATIONS:
        add_operation(app, server, operation, service)

    @app.get(f"{_API}/allowed", include_in_schema=False)
    async def allowed(request: Request) -> list[str]:
        """The operations that this key may call, so that pages show only usable controls."""
        operations = (*OPERATIONS.values(), *CONSOLE_OPERATIONS)
        return [each.name for each in operations if may(request.state.rights, each)]

    @app.get("/", include_in_schema=False)
    @app.get("/console", include_in_schema=False)
    async def redirect() -> Response:
        return RedirectResponse("console/")

    @app.get("/console/", include_in_schema=False)
    @app.get("/console/{name}", include_in_schema=False)
    def file(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in _FILES:
            raise NotFoundError("The console has no such file.")
        media_type = _TYPES[PurePath(name).suffix]
        return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=media_type)
