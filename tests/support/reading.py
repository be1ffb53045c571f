"""The local extractor by itself, with no store."""

from datetime import timedelta

from lorewell.core.ingest.claims import claims_of
from lorewell.core.memory.timeline import stretches
from lorewell.core.memory.updates import linked
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.statement import Turn
from lorewell.wiring import local_extractor

from support.talk import at

EXTRACTOR = local_extractor()
MONDAY = "2026-03-02T09:00Z"


def turn(text, when=MONDAY):
    return Turn(event_id="e1", text=text, said_at=at(when), subject="Ana", name="Ana")


def read(text, when=MONDAY):
    return [each for each in EXTRACTOR.extract([turn(text, when)])[0] if each.is_asserted]


def live_after(*turns, days_apart=100):
    """Those before the last turn that still have a live fact."""
    claims = []
    for number, text in enumerate(turns):
        when = at("2025-01-01") + timedelta(days=days_apart * number)
        event = LoggedEvent.model_construct(event_id=str(number), occurred_at=when, signals=None)
        [statements] = EXTRACTOR.extract([turn(text, when.isoformat())])
        assert statements or number == len(turns) - 1, f"no fact in: {text}"
        claims += claims_of(event, statements, "local")
    live = {c.event_id for s in stretches(linked(claims), {}) if s.end is None for c in s.claims}
    return [text for number, text in enumerate(turns[:-1]) if str(number) in live]


def most(cases, holds, *, share):
    """A learned reader misses some wordings, so a table of them is held to a share."""
    misses = [case for case in cases if not holds(case)]
    assert len(cases) - len(misses) >= share * len(cases), misses
