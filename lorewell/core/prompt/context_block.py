"""The block in which recalled memory travels, and how to spot it coming back."""

import regex

OPEN = "<lorewell-memory>"
CLOSE = "</lorewell-memory>"

_BLOCK = regex.compile(rf"{OPEN}(?:(?!{OPEN}).)*?{CLOSE}", regex.DOTALL)
_TAG = regex.compile(r"<(?=\s*/?\s*lorewell-memory)", regex.IGNORECASE)


def as_data(text: str) -> str:
    """One line that can neither close the block nor pass for another of its items."""
    return _TAG.sub("&lt;", " ".join(text.split()))


def without_echo(text: str) -> str:
    """Products often paste the block into the user's turn. Hearing it again confirms nothing."""
    return _BLOCK.sub("", text).strip()
