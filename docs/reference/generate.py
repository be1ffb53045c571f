"""Writes the reference pages that are made from the code: python docs/reference/generate.py"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic_settings import BaseSettings

from lorewell.cli import app
from lorewell.http.operations import OPERATIONS
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.settings import Settings

NOTICE = "<!-- Written by generate.py. Change the code, and run it again. -->"
KEY_SCOPES = {
    "nothing": "any",
    "events": "the events' user",
    "user": "the user",
    "tenant": "the whole tenant",
    "store": "all tenants",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def one_line(text: str) -> str:
    return " ".join(text.split())


def code(value: object) -> str:
    return "" if value is None or value is False or value == "" else f"`{value}`"


def with_choices(text: str | None, annotation: object) -> str:
    """Adds the values of a `Literal`, or of an optional one, to a description."""
    literals = [each for each in (annotation, *get_args(annotation)) if get_origin(each) is Literal]
    choices = ", ".join(code(value) for each in literals for value in get_args(each))
    return f"{text or ''} One of {choices}." if choices else text or ""


def commands(group: Any, prefix: str = "lorewell") -> Iterator[tuple[str, Any]]:
    """Each command that can be run, under its full name."""
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def parameter_row(parameter: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        name = code(parameter.name.upper() + ("..." if parameter.nargs == -1 else ""))
    else:
        name = ", ".join(map(code, [*parameter.opts, *parameter.secondary_opts]))
    if parameter.required:
        default = "required"
    elif isinstance(parameter.show_default, str):
        default = parameter.show_default
    else:
        default = code(parameter.default)
    return [name, default, with_choices(parameter.help, parameter.type_descriptor.annotation)]


def commands_page() -> Iterator[str]:
    root = typer.main.get_command(app)
    yield "# Commands"
    yield one_line(root.help or "")
    for name, command in commands(root):
        yield f"## {name}"
        yield one_line(command.help)
        if command.params:
            yield table(["Argument", "Default", "Meaning"], map(parameter_row, command.params))


def settings_table(model: type[BaseSettings]) -> str:
    prefix = model.model_config["env_prefix"]
    rows = (
        [
            code(prefix + name.upper()),
            code(field.default),
            with_choices(field.description, field.annotation),
        ]
        for name, field in model.model_fields.items()
    )
    return table(["Variable", "Default", "Meaning"], rows)


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield "Each is an environment variable. An empty variable counts as unset."
    yield settings_table(Settings)
    yield "## Kafka"
    yield "In lower case and without the prefix, each is also a keyword of `Publisher`."
    yield settings_table(KafkaSettings)


def operations_page() -> Iterator[str]:
    yield "# HTTP operations"
    yield (
        "Each is a `POST`, and a method of `Lorewell` with the same name. A key needs all the\n"
        "listed roles, or `admin`, and must cover the listed scope. `export_lines` and `backfill`\n"
        "with no user need a key for all tenants. [HTTP](http.md) has the other routes and errors."
    )
    rows = (
        [
            code(operation.path),
            " and ".join(map(code, sorted(operation.roles))) or "any",
            KEY_SCOPES[operation.extent],
            operation.signature.doc.partition("\n\n")[0],
        ]
        for _, operation in sorted(OPERATIONS.items())
    )
    yield table(["Route", "Roles", "Scope", "Does"], rows)


def pages() -> dict[Path, str]:
    parts = {
        "commands.md": commands_page(),
        "settings.md": settings_page(),
        "operations.md": operations_page(),
    }
    folder = Path(__file__).parent
    return {folder / name: "\n\n".join([NOTICE, *each]) + "\n" for name, each in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
