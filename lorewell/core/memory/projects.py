"""What stays within the project where it was said, and what is true of the person in all."""

from collections.abc import Sequence
from itertools import takewhile

import regex

from lorewell.core.language.lexicon import classes, kinds, lemma
from lorewell.core.language.text import STOP_WORDS, fold, words
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement

_PERSONAL = frozenset({"identity", "health", "relation", "preference"})
_BODILY = frozenset({"eat", "drink", "smoke", "vape", "ride", "wear"})
_DRIVES = regex.compile(r"\bdrives? an? ")
_LEISURE = frozenset({"vehicle", "pastime"})
_DAILY_LIFE = _LEISURE | {"food", "time", "nature", "building"}
_ROLES = frozenset({"is", "works_as", "works_in", "studies"})
_DEFINITE = regex.compile(r"\b(?:the|this|these|those) (?P<name>\p{Lu}\S*\s*)*(?=(?P<rest>.*))")
_NAME = regex.compile(r"(?<=\s)\p{Lu}\w+")
_WORKS_ON = regex.compile(r"\bwork(?:s|ing)? on\b")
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
    is_personal = all(_is_personal(each, speaker, event.project) for each in (statement, *quoted))
    return None if is_personal else event.project


def holds_in(own: str | None, asked: str | None) -> bool:
    """Whether a call that names the project `asked` may see a memory of the project `own`."""
    return asked is None or own in (None, asked)


def may_update(new: Claim, old: Claim) -> bool:
    """A claim ends only those of its own project, and what its speaker said of themselves."""
    if new.project == old.project:
        return True
    is_own = old.category == "possession" or _may_be_personal(old)
    return old.project is None and is_own and not _is_of_the_work(new, new.project or "")


def _is_personal(statement: Statement, speaker: str, project: str) -> bool:
    if statement.is_request or not _may_be_personal(statement):
        return False
    if statement.predicate == "allergic_to":
        return True
    if fold(statement.subject) != fold(speaker):
        # "My daughter is called Mia" is personal, and "my service is called Atlas" is not.
        whom = words(statement.subject.partition("'s ")[2])
        return any("household" in classes(lemma(word, "n")) for word in whom)
    if statement.is_quotation and statement.category == "identity" and not statement.marks_change:
        return False  # Such as "I'm responsible for billing", which no relation fits.
    return statement.category == "health" or not _is_of_the_work(statement, project)


def _may_be_personal(statement: Statement) -> bool:
    return statement.category in _PERSONAL or _is_way_of_life(statement)


def _is_way_of_life(statement: Statement) -> bool:
    """Smoking, a car or a violin, as against the habits and tools of the work."""
    if statement.category not in ("habit", "possession") or statement.predicate == "uses":
        return False
    verbs = {lemma(each, "v") for each in (statement.predicate, fold(statement.object))}
    is_leisure = _is_a(_LEISURE, fold(statement.object))
    return bool(verbs & _BODILY or is_leisure or _DRIVES.search(statement.text))


def _is_of_the_work(statement: Statement, project: str) -> bool:
    """In a project "we" is the team, and a taste or a role may be limited to "this repo"."""
    sentence = fold(statement.quote)
    lead = sentence.partition(fold(statement.object))[0] if statement.object else sentence
    speakers = list(_FIRST_PERSON.finditer(lead))
    if (speakers and speakers[-1]["team"]) or _WORKS_ON.search(statement.text):
        return True
    is_taste = statement.category == "preference" and statement.predicate != "diet"
    may_be_limited = is_taste or statement.predicate in _ROLES or _is_way_of_life(statement)
    names = {word for name in _NAME.findall(statement.text) for word in words(name)}
    is_limited = _HERE.search(sentence) or not names.isdisjoint(words(project))
    return may_be_limited and bool(is_limited or _points_at_work(statement.text))


def _points_at_work(text: str) -> bool:
    """In a project, "the launch" is that project's. "The Beatles" and "the violin" are not."""
    for found in _DEFINITE.finditer(text):
        nouns = [*takewhile(lambda word: word not in STOP_WORDS, words(found["rest"]))]
        is_daily = nouns and all(_is_a(_DAILY_LIFE, noun) for noun in nouns)
        if nouns if found["name"] else not is_daily:
            return True
    return False


def _is_a(wanted: frozenset[str], noun: str) -> bool:
    return not wanted.isdisjoint(kinds(lemma(noun, "n")))
