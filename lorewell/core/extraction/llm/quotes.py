"""Finds an LLM's quote among a person's own words."""

import regex

from lorewell.core.language.text import fold

# A word; or a single letter, in scripts where words may have no spaces between them.
_TOKEN = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{N}\p{M}]+|\p{L}")
_QUOTATION = regex.compile(r'"[^"]*"|“[^”]*”')
_PASTED = regex.compile(r"```(?s:.*?)```|(?m:^>.*)|<([\w-]+)[^<>]*>(?s:.*?)</\1>")


def own_words(quote: str, text: str) -> str | None:
    """The quote as the text spells it, unless it is missing, or only in what was quoted or pasted.

    Letter case, spacing and punctuation may differ.
    """
    wanted = [fold(token) for token in _TOKEN.findall(quote)]
    found = list(_TOKEN.finditer(text))
    tokens = [fold(each[0]) for each in found]
    for at in range(len(tokens)):
        if wanted and tokens[at : at + len(wanted)] == wanted:
            start, end = found[at].start(), found[at + len(wanted) - 1].end()
            if not any(first <= start and end <= last for first, last in _borrowed(text)):
                return text[start:end]
    return None


def _borrowed(text: str) -> list[tuple[int, int]]:
    quotations = (each for each in _QUOTATION.finditer(text) if each[0] != text.strip())
    return [each.span() for each in (*quotations, *_PASTED.finditer(text))]
