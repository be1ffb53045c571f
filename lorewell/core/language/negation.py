"""Tells whether English text denies something, and what."""

import regex

from lorewell.core.language.text import fold, sentences
from lorewell.schemas.english_words import NEGATIONS

_CLAUSE_START = regex.compile(
    r"(?V1i)(?<=[,;:]\s|[，；—–]|\s-\s)"
    r"|\b(?=(?:but|because|so|and|though|since|while|given that) (?:now )?(?:i|we|my)\b)"
)
_NEGATION = rf"\b(?:{'|'.join(NEGATIONS)}|cannot|dont|cant|doesnt|\w+n't)\b"
_DENIAL = regex.compile(
    rf"{_NEGATION}(?! (?:wait|only|just|get enough|stop|help|believe|live without|been (?:so|more)"
    r"|doubt|idea|problem))|\b(?:hate|dislike|detest|loathe|despise)[sd]?\b"
)
_ANY_NEGATIVE = regex.compile(
    rf"{_NEGATION}|\b(?:hat(?:e|ing)|dislik|detest|loath|despis|avoid|avers|without|quit|stop|gave"
    r"|give|away|off\b|refus|sold|left|used to|zero|none|nothing|gross|disgust|awful|boring"
    r"|sick|tired)"
)


def denials(text: str) -> list[str]:
    """What each clause says after a negation: " eat meat" in "I don't eat meat"."""
    clauses = (fold(clause) for each in sentences(text) for clause in _CLAUSE_START.split(each))
    return [each[found.end() :] for each in clauses if (found := _DENIAL.search(each))]


def sounds_negative(text: str) -> bool:
    return bool(_ANY_NEGATIVE.search(fold(text)))
