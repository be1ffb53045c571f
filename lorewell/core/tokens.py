"""The default token counter, which needs no downloaded tables."""

import regex

# Roughly how byte-pair vocabularies cut text: common words whole, long ones in pieces,
# digits in threes, and other scripts and symbols a character or two at a time.
_PIECE = regex.compile(r"[A-Za-z]{1,7}|\d{1,3}|[\p{Cyrillic}\p{Greek}]{1,2}|\n|\S")


def estimate_tokens(text: str) -> int:
    return len(_PIECE.findall(text))
