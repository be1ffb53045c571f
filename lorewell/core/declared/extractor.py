"""`DeclaredExtractor`: the local extractor, which also reads a tenant's own types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lorewell.core.declared.finder import Found, TypeFinder
from lorewell.core.declared.statements import as_declared
from lorewell.core.extraction.extractor import prose_to_read
from lorewell.core.extraction.prose import question_in
from lorewell.core.ingest.episodes import passages
from lorewell.core.ingest.secrets import MASK
from lorewell.core.language.text import fold, sentences, terms
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.memory.statement import PRIVATE, Statement, Turn
from lorewell.schemas.ports import Extractor


@dataclass(frozen=True)
class DeclaredExtractor:
    general: Extractor
    schema: Schema
    finder: TypeFinder

    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        found = self.general.extract(turns)
        return [self._with_own(turn, general) for turn, general in zip(turns, found, strict=True)]

    def _with_own(self, turn: Turn, general: list[Statement]) -> list[Statement]:
        requests = [each for each in general if each.is_request]
        if any(each.predicate == PRIVATE for each in requests):
            return general
        own = [s for s in self._statements(turn) if all(s.quote != r.quote for r in requests)]
        # They come first, so that a "forget that" in the same turn reaches them.
        return [*own, *(each for each in general if not any(_covers(it, each) for it in own))]

    def _statements(self, turn: Turn) -> Iterator[Statement]:
        prose, asked = prose_to_read(turn), turn.replies_to
        quotes = (piece for each in sentences(prose) for piece in passages(each) if terms(piece))
        found: list[tuple[Found, str, tuple[str, ...]]] = [
            (each, quote, ())
            for quote in quotes
            if MASK not in quote
            for each in self.finder.stated(self.finder.read(quote))
        ]
        if asked and not found and (question := question_in(asked.text)):
            found = [(it, prose, (asked.event_id,)) for it in self.finder.answered(question, prose)]
        for each, quote, context in found:
            said = Statement(
                subject=turn.subject,
                predicate=each.declared.name,
                object=each.value,
                text=quote,
                category=each.declared.category,
                quote=quote,
                negated=each.negated,
                ended=each.ended,
                context=context,
            )
            if declared := as_declared(said, each.declared, self.schema.version, turn):
                yield declared


def _covers(own: Statement, general: Statement) -> bool:
    """Whether it says what a general statement does. A home or an allergy keeps its own fact."""
    if general.is_request or general.subject != own.subject:
        return False
    is_same = general.quote == own.quote and fold(own.object) in fold(general.object)
    is_vital = general.category in ("health", "instruction") or (
        general.exclusive and general.category != "other"
    )
    return is_same and (general.predicate == own.predicate or not is_vital)
