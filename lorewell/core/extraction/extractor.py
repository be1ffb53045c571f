"""`LocalExtractor`: turns a person's words into statements with a small network, and no LLM."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lorewell.core.extraction.household import household
from lorewell.core.extraction.people import Cast
from lorewell.core.extraction.prose import own_prose, question_in
from lorewell.core.extraction.reading import read
from lorewell.core.extraction.statements import statements_in
from lorewell.core.ingest.episodes import passages
from lorewell.schemas.memory.statement import PRIVATE, Statement, Turn
from lorewell.schemas.ports import Labeller

# The middle of a longer turn is a pasted document, which would hold up every turn behind it.
_READ_AT_EACH_END = 10_000
# A longer turn says what it means without its question, which costs a pass of the encoder.
_MAX_ANSWER_CHARS = 100


class LocalExtractor:
    """It keeps no state, so threads may share one."""

    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller

    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        return [_reconciled(list(self._statements(turn))) for turn in turns]

    def _statements(self, turn: Turn) -> Iterator[Statement]:
        prose, cast = prose_to_read(turn), Cast(turn)
        is_answer = turn.replies_to and len(prose) <= _MAX_ANSWER_CHARS
        question = question_in(turn.replies_to.text) if turn.replies_to and is_answer else ""
        speaker = "" if turn.name == "User" else turn.name
        for passage in passages(prose):
            reading = read(self._labeller, passage, question, speaker)
            found = list(statements_in(reading, turn, cast))
            yield from (*found, *household(reading, turn, found))


def prose_to_read(turn: Turn) -> str:
    prose = own_prose(turn.text)
    if len(prose) <= 2 * _READ_AT_EACH_END:
        return prose
    head, tail = prose[:_READ_AT_EACH_END], prose[-_READ_AT_EACH_END:]
    # Whole lines, where there are any.
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n\n{tail}"


def _reconciled(statements: list[Statement]) -> list[Statement]:
    """Drops repeats. Two jobs named in one breath are both held."""
    if any(each.is_request and each.predicate == PRIVATE for each in statements):
        return [each for each in statements if each.is_request]
    # After a statement, "forget that" means the statement and not the turn before.
    statements = [
        each.model_copy(update={"context": ()}) if each.is_request and at else each
        for at, each in enumerate(statements)
    ]
    statements = [s for s in statements if (s.predicate, s.object) != ("name", s.subject)]
    statements = [each for each in statements if "[secret]" not in each.text]
    worded = {each.text for each in statements if not each.is_quotation}
    first: dict[object, Statement] = {}
    for each in statements:
        if not (each.is_quotation and each.text in worded):
            # One sentence is one fact, unless its parts have slots of their own to hold.
            part = each.predicate if each.exclusive or each.category == "health" else None
            first.setdefault((each.text, part, each.ended), each)
    held = Counter(
        (each.subject, each.predicate, each.quote)
        for each in first.values()
        if not (each.negated or each.ended or each.marks_change)
    )
    return [
        each.model_copy(update={"exclusive": False})
        if held[each.subject, each.predicate, each.quote] > 1
        else each
        for each in first.values()
    ]
