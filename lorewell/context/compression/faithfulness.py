"""Checks that an LLM's rewrite is faithful to its source, before it replaces an extract."""

import regex

from lorewell.context.scoring import word_lists
from lorewell.context.scoring.words import mentions, words_of
from lorewell.core.extraction.llm.grounding import Source, content
from lorewell.core.language.text import sentences, words

_GROUNDED = 0.6
_COVERED = 0.5
_CJK_NEGATION = regex.compile(r"[不没沒无無未]|ない|なかっ|ません")


def fault(rewrite: str, passage: str, extract: str) -> str | None:
    """Why a rewrite cannot be kept, as the end of the sentence "The rewrite ..."."""
    if not words(rewrite):
        return "is missing or empty"
    source = Source(passage, extract)
    # A sentence's first word may be a name too, so it must be one that the source explains.
    openers = " ".join(first for each in sentences(rewrite) for first in words(each)[:1])
    if not source.has_names_and_numbers(rewrite) or (
        openers.isascii() and source.share(openers) < 1
    ):
        return "holds a name or a number that its source lacks"
    if source.share(rewrite) < _GROUNDED:
        return "is not grounded in its source"
    if _flips(rewrite, passage, extract):
        return "drops or adds a negation"
    if Source(rewrite).share(extract) < _COVERED:
        return "leaves out most of what matters"
    return None


def _flips(rewrite: str, passage: str, extract: str) -> bool:
    if _denies(rewrite):
        return not (_denies(passage) or _denies(extract))
    # The rewrite has no negation: wrong if the extract has one, or it uses words only ever negated.
    said = sentences(passage)
    denied = content(" ".join(each for each in said if _denies(each)))
    affirmed = content(" ".join(each for each in said if not _denies(each)))
    return _denies(extract) or not content(rewrite).isdisjoint(denied - affirmed)


def _denies(text: str) -> bool:
    found = words_of(text, english=False)
    return mentions(found, word_lists.NEGATIONS) or _CJK_NEGATION.search(text) is not None
