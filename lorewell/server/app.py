"""Builds the FastAPI app: the guard, the routes, the console, health and metrics."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from lorewell.http.operations import OPERATIONS
from lorewell.schemas.api.health import Health
from lorewell.schemas.api.sharding import Directory
from lorewell.schemas.errors import AccessError, InvalidInputError, LorewellError
from lorewell.server.console.routes import add_console
from lorewell.server.guard import Guard, refusal
from lorewell.server.mem0_routes import add_mem0
from lorewell.server.permission import may
from lorewell.server.routes import add_operations
from lorewell.server.state import ServerState


def build_app(server: ServerState) -> FastAPI:
    """Every route, even one added or mounted later, is behind the `Guard` middleware."""
    app = FastAPI(
        title="Lorewell",
        summary="Long-term memory for LLM products.",
        version=version("lorewell"),
        openapi_url="/v1/openapi.json",
        # FastAPI's own pages would load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        # Under a program's own OpenTelemetry set-up, these would hold errors' messages.
        telemetry={"logs": False},
        # Only so that the OpenAPI document shows the scheme. The guard checks the key.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        exception_handlers={RequestValidationError: _validation_error, HTTPException: _http_error},
    )
    app.add_middleware(Guard, server=server)
    add_operations(app, server)
    add_console(app, server)
    add_mem0(app, server)

    @app.get("/v1/directory", operation_id="directory")
    async def directory(request: Request) -> Directory:
        """What this key may do, and which server holds which shard."""
        return Directory(rights=request.state.rights, holdings=server.store.shards.holdings)

    @app.get("/v1/health", operation_id="health", response_model_exclude_none=True)
    def health(request: Request) -> Health:
        """Returns 200 while the server is up. Details need a read key for all tenants."""
        if _sees_all(request):
            return server.health()
        return Health(status="degraded" if server.problems() else "ok")

    @app.get("/metrics", include_in_schema=False)
    @app.get("/v1/metrics", operation_id="metrics", response_class=Response)
    def metrics(request: Request) -> Response:
        """The server's metrics, in Prometheus's text format."""
        if not _sees_all(request):
            raise AccessError("Metrics need a reading key for all tenants.")
        return Response(server.metrics.text(server.health()), media_type=CONTENT_TYPE_LATEST)

    return app


def _sees_all(request: Request) -> bool:
    return may(request.state.rights, OPERATIONS["status"])


async def _validation_error(request: Request, error: Any) -> Response:
    """Replaces FastAPI's validation error, which would quote the input."""
    if isinstance(error.body, bytes):
        return refusal(InvalidInputError("Send JSON, with `Content-Type: application/json`."), 415)
    problems = {
        ": ".join([*(at for at in problem["loc"][1:2] if isinstance(at, str)), problem["msg"]])
        for problem in error.errors()
    }
    return refusal(InvalidInputError("; ".join(sorted(problems))))


async def _http_error(request: Request, error: Any) -> Response:
    message = f"{error.detail}. /v1/openapi.json lists what this server serves."
    return refusal(LorewellError(message), error.status_code)
