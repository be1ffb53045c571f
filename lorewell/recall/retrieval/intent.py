"""Classifies a query's intent by regular expressions. A query not in English is a plain search."""

import re
from collections.abc import Sequence

from lorewell.core.language.text import fold, terms, words
from lorewell.schemas.recall.search import Intent

_ASKS = {
    "when": r"\bwhen\b(?! i\b)|\b(?:what|which) (?:date|day|month|year|time)\b|\bhow long\b",
    "amount": r"\bhow (?:many|much|often|old)\b|\b(?:total|percentage|number of)\b",
    "why": r"\bwhy\b|\b(?:inspir|motivat|reason)",
    "name": r"\b(?:who|where|which|name|called)\b",
    "list": (
        r"\b(?:what|which)(?: \w+){0,2} \w{3,}s (?:has|have|do|does|did|are|were)\b"
        r"|\b(?:all|list|both)\b"
    ),
    "advice": (
        r"\b(?:recommend|suggest|should i|advice|tips|ideas|best|good|help me|can i|could i|"
        r"how (?:do|can|would) i|options)"
    ),
    "guess": r"\b(?:would|might|likely|probably)\b",
    "whether": r"^(?:have|has|had|did|do|does|am|is|are|was|were)\b|\bever\b",
    "past": (
        r"\b(?:did(?! i (?:say|tell|mention))|"
        r"was(?! (?:just )?(?:wonder|think|hop)ing)|were|had|ever|ago|how many times)\b"
        r"|\b(?:has|have) \w+ \w+e[dn]\b"
    ),
    "former": (
        r"\b(?:used to|did \w+ use to|before(?! (?:i|we|the|my|\w+ing)\b)|"
        r"previous(?:ly)?|former(?:ly)?|my old|"
        r"earlier|originally|in the past)\b"
    ),
    "latest": r"\b(?:now|current(?:ly)?|latest|recent(?:ly)?|still|these days)\b",
    "own": r"\b(?:i|my|me|we|our)\b",
    "reply": r"\b(?:did you|you (?:said|told|gave|wrote|\w+ed)|your (?:advice|answer|suggestion))",
    "overview": r"\b(?:summar|recap|overview|gist)",
    "sequence": r"\b(?:in order|order in which|what order|sequence|"
    r"timeline|progress|evolv|throughout|across|over time)",
}
_COMPILED = {name: re.compile(pattern) for name, pattern in _ASKS.items()}

_PROFILE = re.compile(
    r"\b(?:know|remember|tell me|everything|learn(?:ed|t)) about (?:me|myself|the user)\b(?! and)"
    r"|\bwho am i\W*$"
    r"|\b(?:my|user) profile\W*$|\bdescribe me\W*$"
)
_PROCEDURES = re.compile(
    r"\b(?:my|standing|any) (?:instructions|rules)\W*$|\b(?:instructions|rules) (?:did|have) i\b"
    r"|\bhow (?:should|must|do i (?:want|like)) you\b"
)
_SMALL_TALK = frozenset(
    """ah alright awesome bye cheers cool evening fine good goodbye got great haha hello hey hi hm
    hmm it k lol lot a morning much nice night no nope np oh ok okay perfect ping please right see
    so sounds sure thank thanks that's thx ty very wow yeah yep yes you all
    helpful later many problem there worries""".split()  # noqa: SIM905
)
_ARITHMETIC = re.compile(
    r"(?:what(?:'s| is)|calculate|compute|how much is)?"
    r"[\s(]*[\d.,]+(?:[\s()]*(?:[-+*/×÷^x]|% of|plus|minus|times|divided by)[\s(]*[\d.,]+)+[\s)=?]*"
)
_DATE_OR_NUMBER = re.compile(r"\d[-/]\d+[-/]\d|\d{3}-\d{3}")
_REQUEST = re.compile(
    r"\b(?:recommend|suggest)(?:ations?|ions?)?\b|\b(?:advice|tips|ideas|should i|help me)\b"
    r"|\bwhat (?:are|would be|is) (?:some|a good|the best)\b"
    r"|^(?:please |(?:can|could) you )?(?:find|book|plan|pick|choose|order) (?:me|us|an?|some)\b"
)
_ABOUT_NOW = re.compile(
    r"(?:\w+ ){0,3}(?:do|does|am|is|are|should|can|shall)\b(?! you\b)|(?:what|where|who)'s"
)
_OWN_TOPIC = re.compile(r"\b(?:my|i'm|am i)\b|\b(?:is|are|was|were) there\b")
_LEANS_ON_EARLIER = re.compile(
    r"^(?:and|but|so|what about|how about)\b|\b(?:it|that|there|then|this|those|they|them|he|she|"
    r"him|her|his|their|one)\b"
)
_MAX_SHORT_TURN = 200


def asks(text: str) -> frozenset[str]:
    folded = fold(text).strip()
    return frozenset(name for name, pattern in _COMPILED.items() if pattern.search(folded))


def looks_back(text: str, asked: frozenset[str]) -> bool:
    """Whether the query is about the past, so that an outdated fact may be the answer."""
    if "latest" in asked:
        return False
    tells_of_past = asked & {"past", "sequence", "overview"}
    return "former" in asked or bool(tells_of_past and not _ABOUT_NOW.match(fold(text).strip()))


def seeks_advice(text: str) -> bool:
    return bool(_REQUEST.search(fold(text)))


def needs_memory(text: str) -> bool:
    """False for small talk and arithmetic, such as "thanks" or "12 x 12". When in doubt, true."""
    if len(folded := fold(text).strip()) > _MAX_SHORT_TURN:
        return True
    is_sum = _ARITHMETIC.fullmatch(folded) and not _DATE_OR_NUMBER.search(folded)
    return not (is_sum or _SMALL_TALK.issuperset(words(folded)))


def intent_of(text: str, asked: frozenset[str], names_dates: bool) -> Intent:
    folded = fold(text).strip()
    if len(folded) <= _MAX_SHORT_TURN:
        if not needs_memory(folded):
            return "none"
        if _PROFILE.search(folded):
            return "profile"
        if _PROCEDURES.search(folded):
            return "procedures"
    if "overview" in asked:
        return "overview"
    if names_dates:
        return "time_range"
    return "episodes" if asked & {"past", "when", "amount", "reply", "sequence"} else "facts"


def standing_alone(text: str, recent: Sequence[str]) -> str:
    """A follow-up such as "and when was that?" borrows its topic from the turns before."""
    own_terms, folded = terms(text), fold(text)
    leans = (
        len(own_terms) <= 3 and _LEANS_ON_EARLIER.search(folded) and not _OWN_TOPIC.search(folded)
    )
    if recent and (leans or not own_terms):
        return " ".join([text, *(turn[-_MAX_SHORT_TURN:] for turn in reversed(recent))])
    return text
