"""Reads a text that makes sense only beside the fact that it corrects: "Lisbon", "Never true"."""

import regex

from lorewell.core.editing.reader import VERBS
from lorewell.core.language.text import fold, terms, words
from lorewell.schemas.memory.statement import SAID, Statement

_NEGATION = regex.compile(r"\b(?:not|no|never)\b|n't\b")
_WRONG = regex.compile(
    r"\b(?:wrong|false|incorrect|untrue|mistake|(?:not|never|\w+n't) (?:true|right|correct))\b"
)
# "Never eats meat" is a habit, and says nothing of the past.
_NEVER_WAS = regex.compile(
    r"\bnever (?:\w+ed|been|was|were|had|did)\b|(?:\b(?:has|have|had|was|were|did)|'ve) never\b"
    r"|\b(?:did|has|have|was|were)(?:n't| not) ever\b"
)
_FILLER = frozenset(
    terms(
        "user never ever not no longer more anymore didn't doesn't don't hasn't haven't isn't"
        " wasn't true right correct wrong false incorrect untrue mistake owned actually really fact"
    )
)
_LEAD_IN = regex.compile(r"(?i)^(?:(?:no,|(?:actually|now|it['’]s|it is|should be|in|at),?) )+")
_SENTENCE_WORD = regex.compile(rf"\b(?:i|my|we|s?he|user|am|are|have|{VERBS})\b")
_NAME_JOINTS = frozenset({"de", "da", "do", "del", "of", "the", "and", "upon", "on", "van", "la"})
_MAX_VALUE_WORDS = 6


def denies(text: str, old: Statement) -> bool:
    """Whether the text says that the fact was never true."""
    if _WRONG.search(fold(text)) and adds_nothing(text, old):
        return True
    return not old.negated and bool(_NEVER_WAS.search(fold(text))) and _is_about(text, old)


def negates(text: str, old: Statement) -> bool:
    return is_negative(text) and _is_about(text, old)


def is_negative(text: str) -> bool:
    return bool(_NEGATION.search(fold(text)))


def adds_nothing(text: str, old: Statement) -> bool:
    own = terms(f"{old.subject} {old.text} {old.predicate.replace('_', ' ')}")
    return _FILLER.union(own).issuperset(terms(text))


def _is_about(text: str, old: Statement) -> bool:
    value = set(terms(old.object))
    return adds_nothing(text, old) or (bool(value) and value <= set(terms(text)))


def bare_value(text: str, old: Statement) -> str | None:
    """ "Lisbon" for "Actually, it's Lisbon, not Ghent." None if the text may be a sentence."""
    if old.object == old.text or old.predicate in ("note", SAID, "instruction"):
        return None
    rest = regex.sub(rf"(?i)(?:^|,? )not {regex.escape(old.object)}\b(?:,| but)?", "", text)
    value = _LEAD_IN.sub("", rest.strip()).rstrip(".!")
    if is_negative(value) or _SENTENCE_WORD.search(fold(value)) or _FILLER.issuperset(terms(value)):
        return None
    head = value.partition(",")[0].split()
    has_case = value.lower() != value.upper() or any(map(str.isdigit, value))
    names_subject = words(value)[:1] == words(old.subject)[:1] and len(head) > 1
    if not has_case or names_subject or len(head) > _MAX_VALUE_WORDS:
        return None
    is_name = all(not word[0].islower() or word in _NAME_JOINTS for word in head)
    return value if is_name or len(head) <= len(old.object.split()) + 1 else None
