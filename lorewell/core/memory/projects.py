"""What stays within the project where it was said, and what is true of the person in all."""

from collections.abc import Sequence

import regex

from lorewell.core.language.lexicon import classes, lemma
from lorewell.core.language.text import fold, words
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement

_PERSONAL = frozenset({"identity", "health", "relation", "preference"})
_FIRST_PERSON = regex.compile(r"\b(?:(?P<team>we|our|us)|i|my|me)\b")
_HERE = regex.compile(
    r"\b(?:in|on|for) (?:this|the|our) (?:project|repo|repository|codebase|workspace|team|app)\b"
)


def project_of(
    statement: Statement, event: LoggedEvent, beside: Sequence[Statement] = ()
) -> str | None:
    """The project in which a statement holds, or None if it holds in all.

    A quotation stays in the project if it repeats a statement `beside` it that does.
    A correction holds wherever the fact that it corrects did, however it is worded.
    """
    if event.project is None or event.amends:
        return event.project
    quoted = (each for each in beside if statement.is_quotation and each.object in statement.text)
    speaker = event.speaker or event.user_id
    is_personal = all(_is_personal(each, speaker) for each in (statement, *quoted))
    return None if is_personal else event.project


def holds_in(own: str | None, asked: str | None) -> bool:
    """Whether a call that names the project `asked` may see a memory of the project `own`."""
    return asked is None or own in (None, asked)


def may_update(new: Claim, old: Claim) -> bool:
    """A claim ends only those of its own project, and what its speaker said of themselves."""
    if new.project == old.project:
        return True
    return old.project is None and old.category in _PERSONAL and not _is_of_the_work(new)


def _is_personal(statement: Statement, speaker: str) -> bool:
    if statement.is_request or statement.category not in _PERSONAL:
        return False
    if statement.predicate == "allergic_to":
        return True
    if fold(statement.subject) != fold(speaker):
        # "My daughter is called Mia" is personal, and "my service is called Atlas" is not.
        whom = words(statement.subject.partition("'s ")[2])
        return any("household" in classes(lemma(word, "n")) for word in whom)
    return statement.category == "health" or not _is_of_the_work(statement)


def _is_of_the_work(statement: Statement) -> bool:
    """In a project "we" is the team, and a taste or a role may be limited to "this repo"."""
    sentence = fold(statement.quote)
    lead = sentence.partition(fold(statement.object))[0] if statement.object else sentence
    speakers = list(_FIRST_PERSON.finditer(lead))
    may_be_limited = statement.category == "preference" or statement.predicate == "works_as"
    return bool((speakers and speakers[-1]["team"]) or (may_be_limited and _HERE.search(sentence)))
