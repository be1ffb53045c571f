"""`LocalExtractor`: turns a person's words into statements by rules, with no LLM."""

from collections.abc import Iterator, Sequence
from datetime import date

from lorewell.core.extraction.parsing.annotation import annotate
from lorewell.core.extraction.parsing.clauses import split_clauses
from lorewell.core.extraction.parsing.predication import Predication, predication_of
from lorewell.core.extraction.parsing.prose import own_sentences
from lorewell.core.extraction.parsing.tokens import Phrase, has_word, mentions
from lorewell.core.extraction.rules import factuality
from lorewell.core.extraction.rules.activities import activities
from lorewell.core.extraction.rules.attributes import attributes
from lorewell.core.extraction.rules.doses import doses, prescribed
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.frames import framed
from lorewell.core.extraction.rules.framing import framing
from lorewell.core.extraction.rules.implied import household, implied_clauses, named_relatives
from lorewell.core.extraction.rules.instructions import instructions
from lorewell.core.extraction.rules.people import Cast
from lorewell.core.extraction.rules.timing import Timing, timing
from lorewell.core.extraction.rules.updates import Update, update_of
from lorewell.core.extraction.rules.wording import retell
from lorewell.core.ingest.claims import slot_and_key
from lorewell.core.language.dates import with_calendar_dates
from lorewell.schemas.memory.statement import Statement, Turn


class LocalExtractor:
    """Reads English by grammar and word lists. It keeps no state, so threads may share one."""

    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        return [_distinct(_statements(turn)) for turn in turns]


def _distinct(statements: Sequence[Statement]) -> list[Statement]:
    first: dict[tuple[object, ...], Statement] = {}
    for each in statements:
        key = (each.subject, each.predicate, each.object.lower(), each.negated, each.ended)
        first.setdefault((*key, each.happens_on), each)
    return list(first.values())


def _statements(turn: Turn) -> list[Statement]:
    cast = Cast(turn)
    statements: list[Statement] = []
    for quote in own_sentences(turn.text):
        tokens, ends_turn, voids_turn = framing(annotate(quote, turn.said_at))
        if voids_turn:
            statements.clear()
        if tokens and not factuality.is_ironic(tokens):
            statements += _of_sentence(tokens, quote, cast, turn)
        if ends_turn:
            break
    return statements


def _of_sentence(tokens: Phrase, quote: str, cast: Cast, turn: Turn) -> Iterator[Statement]:
    cast.notice(tokens)
    found = [
        _statement(finding, said, quote, turn)
        for finding, said in _findings(tokens, cast, turn.said_at.date())
        if not _is_known_name(finding, said)
    ]
    yield from found
    for finding in household(tokens, cast.speaker):
        if not any(finding.object in statement.text for statement in found):
            yield _statement(finding, None, quote, turn)


def _findings(
    tokens: Phrase, cast: Cast, today: date
) -> Iterator[tuple[Finding, Predication | None]]:
    for finding in (*instructions(tokens, cast.speaker), *named_relatives(tokens, cast)):
        yield finding, None
    for clause in (*implied_clauses(tokens), *factuality.asserted(split_clauses(tokens), tokens)):
        said = predication_of(clause, today)
        yield from ((finding, said) for finding in _read(said, cast))


def _is_known_name(finding: Finding, said: Predication | None) -> bool:
    """Whether it only repeats a known name ("I am Ana"). Asking to be called so does not count."""
    is_own = finding.object.lower() == finding.who.name.lower()
    return finding.predicate == "name" and is_own and said is not None


def _read(said: Predication, cast: Cast) -> list[Finding]:
    """The findings of the most specific reader that has any."""
    if said.negated and mentions(said.helpers, "cease"):  # "I haven't stopped" ends nothing.
        return []
    if said.clause.takes_outer_verb:
        return []
    who = cast.resolve(said.clause.subject)
    found = list(attributes(said, cast))
    if not found and who is not cast.speaker and said.clause.subject:
        found = list(prescribed(said, cast.speaker)) or framed(
            said, cast.speaker, from_subject=True
        )
    if who is None:
        return found
    if found:
        return found + (framed(said, who) if who is cast.speaker else [])
    return list(doses(said, who)) or framed(said, who) or list(activities(said, who))


def _statement(finding: Finding, said: Predication | None, quote: str, turn: Turn) -> Statement:
    text = finding.text or (retell(said.clause, finding) if said else "")
    when = timing(finding, said.own_words, turn.said_at) if said else Timing()
    never = said is not None and said.perfect and has_word(said.clause.verbs, "never")
    update = update_of(finding, said) if said else Update()
    statement = Statement(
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
        known_as=update.known_as,
        ends=update.ends,
        **when._asdict(),
    )
    rivals = (statement.model_copy(update={"object": r, "happens_on": None}) for r in update.rivals)
    replaces = tuple(slot_and_key(rival)[1] for rival in rivals)
    return statement.model_copy(update={"replaces": replaces}) if replaces else statement
