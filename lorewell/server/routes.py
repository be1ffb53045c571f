"""A route for each operation."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ValidationError

from lorewell.http.faults import EXPECTED_SHARDS, Fault
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS, USER_OPERATIONS, Operation
from lorewell.http.signatures import Arguments, given
from lorewell.infra.precedence import urgent
from lorewell.schemas.errors import InvalidInputError, explain
from lorewell.server.permission import permitted
from lorewell.server.state import ServerState

_STREAM = "application/x-ndjson"

Target = Callable[[Arguments], object]
"""Finds the object whose method is called, taking from the arguments what says which."""


def add_operations(app: FastAPI, owner: ServerState) -> None:
    for operation in OPERATIONS.values():
        add_operation(app, owner, operation, owner.well)
    for operation in PEER_OPERATIONS.values():
        _add_internal(app, owner, operation, lambda _: owner.peer)
    for operation in USER_OPERATIONS.values():
        _add_internal(app, owner, operation, lambda rest: owner.store.user(rest.pop("scope")))


def add_operation(app: FastAPI, owner: ServerState, operation: Operation, target: object) -> None:
    """The route calls the method of that name on `target`."""
    signature = operation.signature

    async def endpoint(request: Request, arguments: Any) -> Response:
        work = _work(owner, operation, request, lambda: arguments, lambda _: target)
        return await owner.lanes[operation.pace].run(work)

    endpoint.__annotations__["arguments"] = signature.arguments
    if not any(field.is_required() for field in signature.arguments.model_fields.values()):
        endpoint.__defaults__ = (signature.arguments(),)
    roles = " and ".join(sorted(operation.roles)) or "any"
    answer = {"content": {_STREAM: {}}} if signature.streams else {"model": signature.returns}
    app.post(
        operation.path,
        name=operation.name,
        operation_id=operation.name,
        include_in_schema=operation.path.startswith("/v1/"),
        description=f"{signature.doc}\n\nRole: {roles}.".strip(),
        responses={200: answer, "4XX": {"model": Fault}, "5XX": {"model": Fault}},
    )(endpoint)


def _add_internal(app: FastAPI, owner: ServerState, operation: Operation, target: Target) -> None:
    async def endpoint(request: Request) -> Response:
        permitted(request.state.rights, operation, {})  # Before the body is parsed.
        body = await request.body()

        def read() -> BaseModel:
            try:
                return operation.signature.arguments.model_validate_json(body)
            except ValidationError as error:
                raise InvalidInputError(explain(error)) from None

        return await owner.lanes[operation.pace].run(_work(owner, operation, request, read, target))

    app.post(operation.path, include_in_schema=False)(endpoint)


def _work(
    owner: ServerState,
    operation: Operation,
    request: Request,
    read: Callable[[], BaseModel],
    target: Target,
) -> Callable[[], Response]:
    def work() -> Response:
        arguments = permitted(request.state.rights, operation, given(read()))
        expected, spans = request.headers.get(EXPECTED_SHARDS), operation.spans_shards(arguments)
        # A deep recall spends its time waiting for a model, and nobody need stand aside for that.
        is_urgent = operation.pace == "read" and not spans and not arguments.get("deep")
        with (
            owner.spanning(operation, expected) if spans else nullcontext(),
            urgent() if is_urgent else nullcontext(),
        ):
            result = getattr(target(arguments), operation.name)(**arguments)
            if operation.signature.streams:
                return _streamed(result)
        owner.metrics.count_result(result)
        return Response(operation.signature.result.dump_json(result), media_type="application/json")

    return work


def _streamed(chunks: Iterator[bytes]) -> Response:
    # The first is made now, while an error can still set the status.
    return StreamingResponse(chain([next(chunks, b"")], chunks), media_type=_STREAM)
