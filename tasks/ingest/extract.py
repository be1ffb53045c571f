"""Extracts one event's passages and claims, with no LLM."""

from typing import NamedTuple

from lorewell.core.ingest.claims import claims_of, turn_of
from lorewell.core.ingest.episodes import episodes_of
from lorewell.infra.read_priority import give_way
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Episode
from lorewell.schemas.ports import Extractor


class Extracted(NamedTuple):
    event: LoggedEvent
    episodes: list[Episode]
    claims: list[Claim]
    has_turn: bool
    """A person spoke in it, so an LLM may find more."""


def extract(extractor: Extractor, event: LoggedEvent) -> Extracted:
    give_way()
    episodes = episodes_of(event)
    turn = turn_of(event)
    statements = extractor.extract([turn])[0] if turn else []
    return Extracted(event, episodes, claims_of(event, statements, "local", episodes), bool(turn))
