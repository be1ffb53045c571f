"""Which known facts a statement may replace, whatever a model orders."""

from collections.abc import Sequence
from typing import NamedTuple

from lorewell.core.extraction.llm.grounding import Source, content, numbers
from lorewell.core.extraction.llm.predicates import canonical, describe
from lorewell.core.language.text import fold, stem
from lorewell.schemas.memory.statement import Category, Statement

MAX_REPLACED = 2
_GUARDED: frozenset[Category] = frozenset({"health", "identity", "instruction", "relation"})


class Known(NamedTuple):
    """A live fact. A model is shown its text alone."""

    key: str
    text: str
    subject: str
    predicate: str
    category: Category


def replaced(statement: Statement, ordered: Sequence[Known]) -> tuple[str, ...]:
    """The keys of those facts that the statement can outdate, if it tells of a change."""
    outdates = _ends if statement.negated or statement.ended else _succeeds
    keys = [
        known.key
        for known in ordered
        if fold(known.subject) == fold(statement.subject) and outdates(statement, known)
    ]
    return tuple(keys[:MAX_REPLACED])


def _ends(statement: Statement, known: Known) -> bool:
    """Selling a van ends driving it. Disliking nuts ends no allergy to them."""
    if not content(statement.object) or Source(known.text).share(statement.object) <= 0.5:
        return False
    if _same_verb(statement, known):
        return True
    ours, theirs = describe(statement.predicate), describe(canonical(known.predicate)[0])
    return (
        (statement.ended or statement.marks_change)
        and not (ours.is_shared and theirs.is_shared)
        and (known.category not in _GUARDED or known.category == ours.category)
    )


def _succeeds(statement: Statement, known: Known) -> bool:
    """A new amount of the same thing, or a new object for a verb that may take only one."""
    if not statement.marks_change:
        return False
    old, new = known.text, statement.text
    if content(old) <= content(new) and not numbers(old) <= numbers(new):
        return True
    predicate = describe(statement.predicate)
    return _same_verb(statement, known) and (predicate.exclusive or not predicate.is_shared)


def _same_verb(statement: Statement, known: Known) -> bool:
    theirs, _ = canonical(known.predicate)
    return _stems(statement.predicate) == _stems(theirs)


def _stems(predicate: str) -> list[str]:
    return [stem(word) for word in predicate.split("_")]
