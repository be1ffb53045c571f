"""How keys, grants, schemas, shards and Kafka deliveries look in a terminal."""

from typing import TYPE_CHECKING

from lorewell.cli.views import View, skipped, table
from lorewell.schemas.api.access import ApiKey, Grant, NewKey
from lorewell.schemas.api.sharding import Holdings
from lorewell.schemas.memory.fact_types import FactType, Schema

if TYPE_CHECKING:
    from lorewell.publisher import PublishReport

_MAX_PROBLEMS = 10


def published(report: "PublishReport") -> View:
    yield (
        f"Publish: {report.delivered:,} delivered, {report.refused:,} refused, "
        f"{report.failed:,} failed."
    )
    yield from skipped(report.skipped)
    yield from report.warnings
    if report.problems:
        rows = ([each.kind, each.place, each.cause] for each in report.problems[:_MAX_PROBLEMS])
        yield table(["Outcome", "Place", "Cause"], rows)


def new_key(made: NewKey) -> View:
    """The secret alone, so that a shell can capture it."""
    yield made.secret


def keys(found: list[ApiKey]) -> View:
    rows = (
        [
            key.id,
            key.name,
            ", ".join(sorted(key.roles)),
            key.tenant or "(all)",
            key.user_id or "(all)",
            f"{key.created_at:%Y-%m-%d}",
            f"{key.revoked_at:%Y-%m-%d}" if key.revoked_at else "",
        ]
        for key in found
    )
    headings = ["Id", "Name", "Roles", "Tenant", "User", "Made", "Revoked"]
    yield table(headings, rows) if found else "No keys."


def grants(found: list[Grant]) -> View:
    rows = (
        [each.space, each.user_id or "(everyone)", "read, write" if each.write else "read"]
        for each in found
    )
    yield table(["Space", "Member", "May"], rows) if found else "No grants."


def holdings(found: dict[str, Holdings]) -> View:
    rows = (
        [server, *(", ".join(map(str, sorted(shards))) for shards in (each.held, each.leaving))]
        for server, each in found.items()
    )
    yield table(["Server", "Holds", "Unfinished moves"], rows)


def schemas(versions: list[Schema]) -> View:
    if not versions:
        yield "No schema."
        return
    current = versions[-1]
    yield f"Version {current.version}, set on {current.set_at:%Y-%m-%d}."
    rows = ([each.name, each.description, _rules(each)] for each in current.types)
    yield table(["Type", "Description", "Rules"], rows)


def _rules(declared: FactType) -> str:
    if declared.never_stored:
        return "never stored"
    lasts = [f"lasts {declared.lasts_days:g} days"] if declared.lasts_days else []
    told = ["always told"] if declared.always_told else []
    return ", ".join(["many values" if declared.many else "one value", *lasts, *told])
