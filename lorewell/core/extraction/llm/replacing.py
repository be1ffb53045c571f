"""Limits which known facts an LLM's statement may replace, whatever the model asks for."""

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
    """The keys of the facts in `ordered` that the statement is allowed to replace."""
    outdates = _ends if statement.negated or statement.ended else _succeeds
    keys = [
        known.key
        for known in ordered
        if fold(known.subject) == fold(statement.subject) and outdates(statement, known)
    ]
    return tuple(keys[:MAX_REPLACED])


def _ends(statement: Statement, known: Known) -> bool:
    """Whether it ends the fact: selling a van ends driving it; disliking nuts ends no allergy."""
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
    """Whether it gives a new amount, or a new object for a verb that may take only one."""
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
