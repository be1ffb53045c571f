"""The HTTP application."""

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
from lorewell.server.permission import may
from lorewell.server.routes import add_operations
from lorewell.server.state import ServerState


def build_app(owner: ServerState) -> FastAPI:
    """Whatever is added to it or mounted on it lies behind the guard."""
    app = FastAPI(
        title="Lorewell",
        summary="Long-term memory for LLM products.",
        version=version("lorewell"),
        openapi_url="/v1/openapi.json",
        # FastAPI's own pages would load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        # For the OpenAPI document alone: the guard checks the key.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unserved},
    )
    app.add_middleware(Guard, owner=owner)
    add_operations(app, owner)
    add_console(app, owner)

    @app.get("/v1/directory", operation_id="directory")
    async def directory(request: Request) -> Directory:
        """What this key may do, and which owner holds which shard."""
        return Directory(rights=request.state.rights, holdings=owner.store.shards.holdings)

    @app.get("/v1/health", operation_id="health", response_model_exclude_none=True)
    def health(request: Request) -> Health:
        """200 while the owner serves. A reading key for all tenants gets the details."""
        if _sees_all(request):
            return owner.health()
        return Health(status="degraded" if owner.problems() else "ok")

    @app.get("/metrics", include_in_schema=False)
    @app.get("/v1/metrics", operation_id="metrics", response_class=Response)
    def metrics(request: Request) -> Response:
        """In Prometheus's text format."""
        if not _sees_all(request):
            raise AccessError("Metrics need a reading key for all tenants.")
        return Response(owner.metrics.text(owner.health()), media_type=CONTENT_TYPE_LATEST)

    return app


def _sees_all(request: Request) -> bool:
    return may(request.state.rights, OPERATIONS["status"])


async def _invalid(request: Request, error: Any) -> Response:
    """FastAPI's own answer would quote the input."""
    if isinstance(error.body, bytes):
        return refusal(InvalidInputError("Send JSON, with `Content-Type: application/json`."), 415)
    problems = {
        ": ".join([*(at for at in problem["loc"][1:2] if isinstance(at, str)), problem["msg"]])
        for problem in error.errors()
    }
    return refusal(InvalidInputError("; ".join(sorted(problems))))


async def _unserved(request: Request, error: Any) -> Response:
    message = f"{error.detail}. /v1/openapi.json lists what this owner serves."
    return refusal(LorewellError(message), error.status_code)
