"""The routes of mem0's open-source REST server, under Lorewell's keys."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import anyio
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from lorewell.http.backend.cluster import Cluster
from lorewell.http.operations import NOTE_OPERATIONS, Operation
from lorewell.http.signatures import Arguments
from lorewell.integrations.mem0.api import Api, Send, UnknownMemoryError
from lorewell.integrations.mem0.exceptions import ValidationError
from lorewell.schemas.api.notes import ID_FIELDS
from lorewell.schemas.errors import checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.server.routes import add_operation, answer
from lorewell.server.state import ServerState
from lorewell.service.notes import NoteService


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)


class _Ids(_Body):
    user_id: str | None = None
    agent_id: str | None = None
    run_id: str | None = None

    @property
    def ids(self) -> dict[str, str]:
        return self.model_dump(include=set(ID_FIELDS), exclude_none=True)


class _Addition(_Ids):
    messages: list[dict[str, Any]]
    metadata: dict[str, Any] | None = None
    expiration_date: str | None = None
    infer: bool | None = None
    memory_type: str | None = None


class _Listing(_Ids):
    top_k: int | None = None
    limit: int | None = None
    """The earlier name of `top_k`."""
    show_expired: bool | None = None

    @property
    def options(self) -> dict[str, Any]:
        given = self.model_dump(exclude={*ID_FIELDS, "limit"}, exclude_none=True)
        limit = {} if self.limit is None else {"top_k": self.limit}
        return limit | given | {"filters": given.get("filters", {}) | self.ids}


class _Search(_Listing):
    query: str
    filters: dict[str, Any] | None = None
    threshold: float | None = None
    rerank: bool | None = None
    explain: bool | None = None


class _Update(_Body):
    text: str | None = None
    data: str | None = None
    metadata: dict[str, Any] | None = None
    expiration_date: str | None = None


def add_mem0(app: FastAPI, server: ServerState) -> None:
    service = NoteService(server.services)
    for operation in NOTE_OPERATIONS.values():
        add_operation(app, server, operation, service)
    app.include_router(_routes(_Caller(server, service)))


class _Caller:
    """Runs a call of mem0's API with the rights of a request."""

    def __init__(self, server: ServerState, service: NoteService) -> None:
        self._server, self._service = server, service

    async def __call__(
        self, request: Request, call: Callable[[Api], object], message: str | None = None
    ) -> Response:
        """`message` takes the result's place, where mem0's server has its own."""

        def work() -> Response:
            with self._sender(request) as send:
                try:
                    result = call(Api(send, lambda: request.state.rights.user_id, DEFAULT_TENANT))
                except (ValueError, ValidationError) as error:
                    status = 404 if isinstance(error, UnknownMemoryError) else 400
                    return JSONResponse({"detail": str(error)}, status)
            return JSONResponse({"message": message} if message else result)

        # This thread only waits, for the queues of the operations or for other servers.
        return await self._server.lanes["wait"].run(work)

    @contextmanager
    def _sender(self, request: Request) -> Iterator[Send]:
        server, holdings = self._server, self._server.store.shards.holdings

        def here(operation: Operation, arguments: Arguments) -> Any:
            given = checked(operation.signature.arguments, **arguments)
            response = anyio.from_thread.run(
                answer, server, operation, self._service, request, given
            )
            return operation.signature.result.validate_json(bytes(response.body))

        if len(holdings.held) == len(holdings.shard_map.shards):
            yield here
            return
        # mem0's clients know one address, so this server asks the others with the caller's key.
        urls = ",".join(sorted({each.owner for each in holdings.shard_map.placements.values()}))
        key = server.others.key_for(request.state.secret)
        with closing(Cluster(urls, key, server.settings.timeout)) as cluster:
            yield cluster.send


def _routes(run: _Caller) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post("/memories")
    async def add(request: Request, body: _Addition) -> Response:
        return await run(request, lambda api: api.add(**body.model_dump(exclude_none=True)))

    @router.get("/memories")
    async def get_all(request: Request) -> Response:
        asked = checked(_Listing, **request.query_params)
        return await run(request, lambda api: api.get_all(**asked.options))

    @router.delete("/memories")
    async def delete_all(request: Request) -> Response:
        ids = checked(_Ids, **request.query_params).ids
        return await run(
            request, lambda api: api.delete_all(**ids), "All relevant memories deleted"
        )

    @router.post("/search")
    async def search(request: Request, body: _Search) -> Response:
        return await run(request, lambda api: api.search(**body.options))

    @router.get("/memories/{memory_id}")
    async def get(request: Request, memory_id: str) -> Response:
        return await run(request, lambda api: api.get(memory_id))

    @router.put("/memories/{memory_id}")
    async def update(request: Request, memory_id: str, body: _Update) -> Response:
        changes = body.model_dump(exclude_unset=True)
        return await run(request, lambda api: api.update(memory_id, **changes))

    @router.delete("/memories/{memory_id}")
    async def delete(request: Request, memory_id: str) -> Response:
        return await run(request, lambda api: api.delete(memory_id), "Memory deleted successfully")

    @router.get("/memories/{memory_id}/history")
    async def history(request: Request, memory_id: str) -> Response:
        return await run(request, lambda api: api.history(memory_id))

    @router.post("/reset")
    async def reset(request: Request) -> Response:
        return await run(request, Api.reset, "All memories reset")

    router.post("/configure")(_refuse_to_configure)
    return router


async def _refuse_to_configure() -> Response:
    return JSONResponse({"detail": "A server is set up by its LOREWELL_* variables."}, 400)
