"""A sentence as tagged tokens, with fillers gone and what was left unsaid put back."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from lorewell.core.extraction.lexicon import is_known, parts_of_speech
from lorewell.core.extraction.parsing.ellipsis import restore_subjects
from lorewell.core.extraction.parsing.expressions import join_expressions
from lorewell.core.extraction.parsing.tagging import tagged
from lorewell.core.extraction.parsing.times import join_times
from lorewell.core.extraction.parsing.tokens import Phrase, Token, tokenise
from lorewell.core.language.dates import find_dates

# Enough to tell English from other languages, and low enough to let jargon and slips through.
_KNOWN_SHARE = 0.55
_IMPERSONAL = frozenset({"it", "that", "this", "they", "there", "what", "how", "your", "such"})
# Words that may bring in a person, an order or make-believe, wherever they stand.
_TELLING = frozenset(
    {"i", "me", "my", "we", "us", "our", "he", "she", "as", "being", "please", "say"}
)
_TELLING_CLASSES = (
    "given_name",
    "relative",
    "pet",
    "standing",
    "staging",
    "editing",
    "make_believe",
)


def annotate(sentence: str, said_at: datetime) -> Phrase:
    """Nothing, for a sentence that is a mere remark or is not in English."""
    words = _without_fillers(list(join_expressions(tokenise(sentence))))
    if not words or _is_remark(words) or not _is_english(words):
        return ()
    tokens = tagged(words)
    if (restored := restore_subjects(tokens)) != tokens:
        tokens = tagged(restored)
    return join_times(tokens, find_dates(sentence, said_at), sentence)


def _without_fillers(tokens: Sequence[Token]) -> list[Token]:
    kept: list[Token] = []
    for token in tokens:
        is_pause = not any(map(str.isalnum, token.text))
        if token.is_a("filler") or (not kept and (is_pause or token.is_a("greeting"))):
            continue
        if not (token.text == "," and kept[-1].text == ","):
            kept.append(token)
    return _without_closing(kept)


def _without_closing(tokens: list[Token]) -> list[Token]:
    """Without the "remember" of "I'm vegan remember", but with that of "I can't remember"."""
    last = len(tokens) - 1 - (bool(tokens) and not tokens[-1].text[0].isalnum())
    if last > 0 and tokens[last].is_a("closing") and not tokens[last - 1].is_a("function"):
        return tokens[:last]
    return tokens


def _is_remark(tokens: Sequence[Token]) -> bool:
    """ "That sounds fun, how was it?" tells of nobody, which spares the cost of tagging it."""
    if any(token.word in _TELLING or token.is_a(*_TELLING_CLASSES) for token in tokens):
        return False
    later = (b for a, b in pairwise(tokens) if not a.text[0].isalnum() or a.word in {"but", "so"})
    return all(t.word in _IMPERSONAL or not t.text[0].isalnum() for t in (tokens[0], *later))


def _is_english(tokens: Sequence[Token]) -> bool:
    """Words with a capital prove nothing, since names may be in any language."""
    if len(tokens) > 1 and tokens[0].text == "I" and "v" in parts_of_speech(tokens[1].word).lower():
        return True  # "i live in rio de janeiro"
    words = [token.text for token in tokens if token.text.isalpha() and token.text.islower()]
    return sum(map(is_known, words)) >= _KNOWN_SHARE * len(words) or len(words) < 3
