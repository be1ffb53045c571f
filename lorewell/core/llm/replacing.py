"""Which known facts a statement may replace, whatever a model orders."""

from collections.abc import Sequence

import regex

from lorewell.core.llm.evidence import RELATIVES
from lorewell.core.llm.grounding import Source, content
from lorewell.core.llm.predicates import describe
from lorewell.core.text import fold
from lorewell.schemas.statement import Statement, Turn

MOST_REPLACED = 2
_ABOUT_A_RELATIVE = regex.compile(rf"(?:\S+ ){{0,2}}?\S+'s (?:\w+ )?(?:{RELATIVES})\b")


def replaced(
    statement: Statement, turn: Turn, ordered: Sequence[tuple[str, str]]
) -> tuple[str, ...]:
    """The keys of those (key, text) pairs that the statement bears on, if it tells of a change."""
    if not (statement.negated or statement.ended or statement.marks_change):
        return ()
    related = [
        key
        for key, text in ordered
        if _same_subject(statement, turn, text) and _same_matter(statement, text)
    ]
    return tuple(related[:MOST_REPLACED])


def _same_subject(statement: Statement, turn: Turn, known: str) -> bool:
    if statement.subject != turn.subject:
        return Source(known).share(statement.subject.removeprefix(f"{turn.subject}'s ")) == 1
    is_named_speaker = turn.name == turn.subject
    return not _ABOUT_A_RELATIVE.match(fold(known)) and (
        not is_named_speaker or fold(turn.name) in fold(known)
    )


def _same_matter(statement: Statement, known: str) -> bool:
    source = Source(known)
    if content(statement.object) and source.share(statement.object) > 0.5:
        return True
    if statement.negated or statement.ended:
        return False
    # A new object outdates an old one under the same verb, unless many can hold at once.
    predicate, verb = describe(statement.predicate), statement.predicate.replace("_", " ")
    holds_many = predicate.is_shared and not predicate.exclusive
    return not holds_many and bool(content(verb)) and source.share(verb) == 1
