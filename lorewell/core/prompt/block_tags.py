"""The `<lorewell-memory>` tags: escaping text inside them, and stripping a pasted block."""

import regex

OPEN = "<lorewell-memory>"
CLOSE = "</lorewell-memory>"

_BLOCK = regex.compile(rf"{OPEN}(?:(?!{OPEN}).)*?{CLOSE}", regex.DOTALL)
_TAG = regex.compile(r"<(?=\s*/?\s*lorewell-memory)", regex.IGNORECASE)


def as_data(text: str) -> str:
    """One line that can neither close the block nor pass for another of its items."""
    return _TAG.sub("&lt;", " ".join(text.split()))


def without_echo(text: str) -> str:
    """Removes any memory block that a product pasted in, so that it is not learnt again."""
    return _BLOCK.sub("", text).strip()
