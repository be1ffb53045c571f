"""Adds a POST route for each operation in `lorewell.http.operations`."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from lorewell.http.faults import EXPECTED_SHARDS, Fault
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS, USER_OPERATIONS, Operation
from lorewell.http.signatures import Arguments, given
from lorewell.infra.read_priority import urgent
from lorewell.infra.tracing import joining_trace
from lorewell.schemas.errors import validating
from lorewell.server.permission import permitted
from lorewell.server.state import ServerState

_STREAM = "application/x-ndjson"

Target = Callable[[Arguments], object]
"""Returns the object whose method is called. It may remove the arguments that identify it."""


def add_operations(app: FastAPI, server: ServerState) -> None:
    for operation in OPERATIONS.values():
        add_operation(app, server, operation, server.well)
    for operation in PEER_OPERATIONS.values():
        _add_internal(app, server, operation, lambda _: server.peer)
    for operation in USER_OPERATIONS.values():
        _add_internal(app, server, operation, lambda rest: server.store.user(rest.pop("scope")))


def add_operation(app: FastAPI, server: ServerState, operation: Operation, target: object) -> None:
    """Adds a route that calls the method of `target` that has the operation's name."""
    signature = operation.signature

    async def endpoint(request: Request, arguments: Any) -> Response:
        return await answer(server, operation, target, request, arguments)

    endpoint.__annotations__["arguments"] = signature.arguments
    if not any(field.is_required() for field in signature.arguments.model_fields.values()):
        endpoint.__defaults__ = (signature.arguments(),)
    roles = " and ".join(sorted(operation.roles)) or "any"
    success = {"content": {_STREAM: {}}} if signature.streams else {"model": signature.returns}
    app.post(
        operation.path,
        name=operation.name,
        operation_id=operation.name,
        include_in_schema=operation.path.startswith("/v1/"),
        description=f"{signature.doc}\n\nRole: {roles}.".strip(),
        responses={200: success, "4XX": {"model": Fault}, "5XX": {"model": Fault}},
    )(endpoint)


async def answer(
    server: ServerState,
    operation: Operation,
    target: object,
    request: Request,
    arguments: BaseModel,
) -> Response:
    """Calls the method in its turn, if the request's key may."""
    work = _work(server, operation, request, lambda: arguments, lambda _: target)
    return await _queued(server, operation, request, given(arguments), work)


def _add_internal(app: FastAPI, server: ServerState, operation: Operation, target: Target) -> None:
    async def endpoint(request: Request) -> Response:
        permitted(request.state.rights, operation, {})  # Before the body is parsed.
        body = await request.body()

        def read() -> BaseModel:
            with validating():
                return operation.signature.arguments.model_validate_json(body)

        work = _work(server, operation, request, read, target)
        return await _queued(server, operation, request, {}, work)

    app.post(operation.path, include_in_schema=False)(endpoint)


async def _queued(
    server: ServerState,
    operation: Operation,
    request: Request,
    arguments: Arguments,
    work: Callable[[], Response],
) -> Response:
    if operation.pace == "write":
        return await server.writes.run(work, request.state.rights, arguments)
    return await server.lanes[operation.pace].run(work)


def _work(
    server: ServerState,
    operation: Operation,
    request: Request,
    read: Callable[[], BaseModel],
    target: Target,
) -> Callable[[], Response]:
    def work() -> Response:
        arguments = permitted(request.state.rights, operation, given(read()))
        expected, spans = request.headers.get(EXPECTED_SHARDS), operation.spans_shards(arguments)
        # Writers pause for urgent calls. A deep recall mostly waits for a model, so it is not one.
        is_urgent = operation.pace == "read" and not spans and not arguments.get("deep")
        with (
            joining_trace(request.headers),
            server.spanning(operation, expected) if spans else nullcontext(),
            urgent() if is_urgent else nullcontext(),
            server.others.asked_with(request.state.secret),
        ):
            result = getattr(target(arguments), operation.name)(**arguments)
            if operation.signature.streams:
                return _streamed(result)
        server.metrics.count_result(result)
        return Response(operation.signature.result.dump_json(result), media_type="application/json")

    return work


def _streamed(chunks: Iterator[bytes]) -> Response:
    # The first chunk is made now, while an error can still set the status.
    return StreamingResponse(chain([next(chunks, b"")], chunks), media_type=_STREAM)
