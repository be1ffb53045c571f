"""Gives a statement the wording, the slot and the life that its tenant's type declares."""

from datetime import timedelta

from lorewell.core.language.dates import with_calendar_dates
from lorewell.core.language.text import fold
from lorewell.core.memory.keyed import sentence
from lorewell.schemas.memory.fact_types import FactType, Schema
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement, Turn


def as_declared(said: Statement, declared: FactType, version: int, turn: Turn) -> Statement | None:
    """Both extractors' facts of a type come out alike. None for a value that it does not list."""
    listed = {fold(each): each for each in declared.values}
    value = (
        listed.get(fold(said.object)) if listed else with_calendar_dates(said.object, turn.said_at)
    )
    if not value:
        return None
    owner = (
        said.subject.replace(turn.subject, turn.name, 1)
        if said.subject.startswith(turn.subject)
        else said.subject
    )
    shown = f"no longer {value}" if said.ended else f"not {value}" if said.negated else value
    lapses = turn.said_at + timedelta(days=declared.lasts_days) if declared.lasts_days else None
    return said.model_copy(
        update={
            "predicate": declared.name,
            "object": value,
            "text": sentence(declared.name, shown, owner),
            "category": declared.category,
            "exclusive": not declared.many,
            "valid_to": said.valid_to or lapses,
            "happens_on": None,
            "schema_version": version,
            "always_told": declared.always_told,
        }
    )


def brought_up_to_date(claim: Claim, schema: Schema | None) -> Claim:
    """For a claim that is not read again, such as a correction: whether it is still always told."""
    if not (schema and claim.schema_version):
        return claim
    declared = schema.named(claim.predicate)
    version, is_told = (schema.version, declared.always_told) if declared else (0, False)
    return claim.model_copy(update={"schema_version": version, "always_told": is_told})
