"""Fixed expressions, such as "by the way" and "from now on", as single tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing.tokens import Token

_LISTS = (
    *("filler", "greeting", "change", "addition", "frequency", "passing", "hedge", "formerly"),
    *("standing", "adverbial", "irony", "condition", "time_clause"),
)
_BEFORE_SOFTENER = frozenset({"i", "am", "is", "are", "was", "'s", "have", "been"})


def join_expressions(tokens: Sequence[Token]) -> Iterator[Token]:
    words = [token.word for token in tokens]
    softeners = lexicon.word_lists()["softener"]
    at = 0
    while at < len(tokens):
        if at and words[at - 1] in _BEFORE_SOFTENER and " ".join(words[at : at + 2]) in softeners:
            at += 2
            continue
        run = tokens[at : at + _length(words, at)]
        text = " ".join(token.text for token in run)
        yield Token(text, run[0].start, run[-1].end, classes=lexicon.classes(text.lower()))
        at += len(run)


def _length(words: list[str], at: int) -> int:
    for expression in _by_first_word().get(words[at], ()):
        end = at + len(expression)
        if words[at:end] == expression and words[end : end + 1] != ["of"]:  # Not "a lot of".
            return len(expression)
    return 1


@cache
def _by_first_word() -> dict[str, list[list[str]]]:
    """Longest first."""
    found = {each for name in _LISTS for each in lexicon.word_lists()[name] if " " in each}
    index = defaultdict(list)
    for words in sorted(map(str.split, found), key=len, reverse=True):
        index[words[0]].append(words)
    return dict(index)
