"""`Toolbox`: gives a model the tools' definitions, and runs its calls for one user."""

import json
import logging
import uuid
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from lorewell.agent.tools import TOOLS, Reach, Tool, ToolOutput, UserArguments
from lorewell.client import Lorewell
from lorewell.context import Session
from lorewell.core.language.text import clean
from lorewell.schemas.api.agent import ToolResult
from lorewell.schemas.errors import (
    InvalidInputError,
    LorewellError,
    TransientError,
    checked,
    validating,
)
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.recall.context import ToolCall
from lorewell.schemas.recall.where import Where, conditions_of
from lorewell.service.base import project_named

log = logging.getLogger("lorewell")

_MAX_ERROR_CHARS = 300


class Toolbox:
    """The memory tools, bound to one user, and to a `project` and a `where` if they are given.

    With a `session`, the context tools work on it, and only what its user said can be stored.

    Without one they work on a text that the model gives, and threads may share the toolbox.
    """

    def __init__(
        self,
        well: Lorewell,
        *,
        user_id: str,
        session: Session | None = None,
        read_only: bool = False,
        where: Where | None = None,
        project: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        scope = checked(Scope, tenant=tenant, user_id=user_id)
        conditions_of(where)  # A bad filter is the caller's to mend, and not the model's.
        user = UserArguments(user_id=scope.user_id, tenant=scope.tenant)
        self._reach = Reach(well, user, session, project_named(project), where)
        self.offered = [tool for tool in TOOLS if tool.effect == "reads" or not read_only]
        self._tools = {tool.name: tool for tool in self.offered}

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """For the `tools` of a chat completion."""
        on_text = self._reach.session is None
        return [
            {"type": "function", "function": definition(tool, on_text=on_text)}
            for tool in self.offered
        ]

    def run(self, tool_call: Mapping[str, Any] | BaseModel) -> ToolResult:
        """Runs one of a completion's `tool_calls`. The result's `.message` answers it."""
        given = _fields(tool_call)
        function = _fields(given.get("function"))
        return self.call(function.get("name"), function.get("arguments"), call_id=given.get("id"))

    def call(
        self,
        name: str | None,
        arguments: str | Mapping[str, object] | None = None,
        *,
        call_id: str | None = None,
    ) -> ToolResult:
        """A bad call raises nothing: its result tells the model what is wrong."""
        call = ToolCall(
            id=_label(call_id) or f"call_{uuid.uuid4().hex[:12]}",
            name=_label(name),
            arguments=clean(_as_json(arguments)),
        )
        try:
            outcome = self._perform(call)
        except LorewellError as error:
            text = f"Error: {str(error)[:_MAX_ERROR_CHARS]}"
            is_outage = isinstance(error, TransientError)
            return ToolResult(
                call=call, text=text, status="unavailable" if is_outage else "refused"
            )
        result = ToolResult(call=call, **outcome._asdict())
        if result.changed:
            log.info("%s changed %s.", call.name, result.change_id or "the working context")
        return result

    def undo(self, result: ToolResult) -> None:
        """Takes back what a call changed, if anything."""
        well, user, session = self._reach.well, self._reach.user, self._reach.session
        if result.change_id:
            well.undo(result.change_id, **user)
        if result.before and session:
            session.rewind(result.before)

    def _perform(self, call: ToolCall) -> ToolOutput:
        if call.name not in self._tools:
            raise InvalidInputError(f"No such tool. There are {', '.join(self._tools)}.")
        with validating():
            tool = self._tools[call.name].model_validate_json(call.arguments or "{}")
        return tool.run(self._reach)


def _fields(given: object) -> Mapping[str, Any]:
    if isinstance(given, BaseModel):
        return given.model_dump(warnings=False)
    return given if isinstance(given, Mapping) else {}


def _label(given: object) -> str:
    return clean(str(given)) if isinstance(given, str | int | float) else ""


def _as_json(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    if arguments is None or isinstance(arguments, Mapping):
        arguments = dict(arguments or {})
    try:
        return json.dumps(arguments, ensure_ascii=False, default=str)
    except (RecursionError, TypeError, ValueError):
        return "null"  # No tool takes it.


def definition(tool: type[Tool], *, on_text: bool) -> dict[str, Any]:
    """A tool's function definition. With `on_text` (no session), context tools require `text`."""
    schema = tool.model_json_schema()
    fields, required = schema["properties"], schema.get("required", [])
    if "text" in fields and "text" not in required:
        if on_text:
            required = ["text", *required]
            del fields["text"]["default"]
        else:
            del fields["text"]
    parameters = {
        "type": "object",
        # Every token of this is sent with each request, and a title only repeats a name.
        "properties": {
            name: {key: value for key, value in field.items() if key != "title"}
            for name, field in fields.items()
        },
        "required": required,
        "additionalProperties": False,
    }
    return {"name": tool.name, "description": schema["description"], "parameters": parameters}
