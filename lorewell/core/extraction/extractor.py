"""From a turn to its statements: sentences, clauses, findings, and their wording and dates."""

from collections.abc import Iterator, Sequence

from lorewell.core.dates import with_calendar_dates
from lorewell.core.extraction import factuality
from lorewell.core.extraction.activities import activities
from lorewell.core.extraction.annotation import annotate
from lorewell.core.extraction.attributes import attributes
from lorewell.core.extraction.clauses import Clause, split_clauses
from lorewell.core.extraction.doses import doses
from lorewell.core.extraction.finding import Finding
from lorewell.core.extraction.frames import framed
from lorewell.core.extraction.instructions import instructions
from lorewell.core.extraction.mentions import implied_clauses, named_relatives
from lorewell.core.extraction.people import Cast
from lorewell.core.extraction.predication import Predication, predicate
from lorewell.core.extraction.prose import own_sentences
from lorewell.core.extraction.timing import Timing, timing
from lorewell.core.extraction.tokens import Phrase
from lorewell.core.extraction.wording import retell
from lorewell.schemas.statement import Statement, Turn


class LocalExtractor:
    """Reads English by grammar and word lists. It keeps no state, so threads may share one."""

    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        return [_distinct(_statements(turn)) for turn in turns]


def _distinct(statements: Iterator[Statement]) -> list[Statement]:
    first: dict[tuple[object, ...], Statement] = {}
    for each in statements:
        key = (each.subject, each.predicate, each.object.lower(), each.negated, each.ended)
        first.setdefault((*key, each.happens_on), each)
    return list(first.values())


def _statements(turn: Turn) -> Iterator[Statement]:
    cast = Cast(turn)
    for quote in own_sentences(turn.text):
        if tokens := annotate(quote, turn.said_at):
            clauses = split_clauses(tokens)
            if factuality.sets_a_stage(clauses, tokens):
                return
            for finding, said in _findings(tokens, clauses, cast, turn):
                yield _statement(finding, said, quote, turn)


def _findings(
    tokens: Phrase, clauses: Sequence[Clause], cast: Cast, turn: Turn
) -> Iterator[tuple[Finding, Predication | None]]:
    if factuality.is_ironic(tokens):
        return
    yield from ((finding, None) for finding in instructions(tokens, clauses, cast.speaker))
    yield from ((finding, None) for finding in named_relatives(tokens, cast))
    for said in map(predicate, implied_clauses(tokens)):
        yield from ((finding, said) for finding in framed(said, cast.speaker))
    for said in map(predicate, factuality.asserted(clauses, tokens)):
        yield from ((finding, said) for finding in _read(said, cast, turn))


def _read(said: Predication, cast: Cast, turn: Turn) -> list[Finding]:
    """The findings of the most specific reader that has any."""
    if found := list(attributes(said, cast)):
        return found
    if not (who := cast.resolve(said.clause.subject)):
        return []
    return (
        list(doses(said, who))
        or framed(said, who)
        or list(activities(said, who, turn.said_at.date()))
    )


def _statement(finding: Finding, said: Predication | None, quote: str, turn: Turn) -> Statement:
    text = finding.text or (retell(said.clause, finding) if said else "")
    when = timing(finding, said.clause.tokens, turn.said_at) if said else Timing()
    never = said is not None and said.perfect and any(t.word == "never" for t in said.clause.verbs)
    return Statement(
        subject=finding.who.subject,
        predicate=finding.predicate,
        object=finding.object,
        text=with_calendar_dates(text, turn.said_at),
        category=finding.category,
        quote=quote,
        confidence=finding.confidence,
        negated=finding.negated,
        exclusive=finding.exclusive,
        ended=finding.ended,
        marks_change=finding.changes or (said is not None and said.says("change")),
        denies_past=never and finding.negated,
        **when._asdict(),
    )
