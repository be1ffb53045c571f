"""The default token counter, which needs no downloaded tables."""

import re

_GREEK_AND_CYRILLIC = "\u0370-\u052f\u1f00-\u1fff"
# Roughly how byte-pair vocabularies cut text: common words whole, long ones in pieces,
# digits in threes, and other scripts and symbols a character or two at a time.
_PIECE = re.compile(rf"[A-Za-z]{{1,7}}|\d{{1,3}}|[{_GREEK_AND_CYRILLIC}]{{1,2}}|\n|\S")


def estimate_tokens(text: str) -> int:
    return len(_PIECE.findall(text))
