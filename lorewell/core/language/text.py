"""Cleaning text, and cutting it into sentences and search terms."""

import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import regex
import Stemmer

_BROKEN = regex.compile(r"\x1b\[[\d;]{0,20}m|[\p{Cs}\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufeff]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = regex.compile(
    rf"(?V1)([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+"
    r"(?:'\p{Latin}+|(?<=\d)[.,]\d+|\+\+|#)*)"
)
_SENTENCE_END = regex.compile(
    r"(?<!\b(?:[A-HJ-Z]|[DM]r|Mr?s|Prof|St|vs|e\.g|i\.e)\.)(?<=[.!?…][\"'”’)]?) +|(?<=[。！？])|\n"
)

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but
    by can could did do does doing for from had has have having he her here hers him his how i i'd
    i'll i'm i've if in into is it it's its just me my myself of on or our ours she should so some
    such than that that's the their them then there these they this those to too us very was we
    were what what's when where which while who whom why will with would you your yours""".split()  # noqa: SIM905
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # A Snowball stemmer is not thread-safe.


def clean(text: str) -> str:
    """Normalises to NFC, and drops control characters and lone surrogates."""
    return unicodedata.normalize("NFC", _BROKEN.sub("", text)).replace("\r\n", "\n")


def fold(text: str) -> str:
    """The form in which texts are compared: one letter case, one width, one apostrophe."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def sentences(text: str) -> list[str]:
    return [stripped for piece in _SENTENCE_END.split(text) if (stripped := piece.strip())]


def sentence_spans(text: str) -> list[tuple[int, int]]:
    return spans_of(sentences(text), text)


def spans_of(pieces: Iterable[str], text: str) -> list[tuple[int, int]]:
    """Where each piece starts and ends. They must stand in the text in this order."""
    spans, end = [], 0
    for piece in pieces:
        end = text.index(piece, end) + len(piece)
        spans.append((end - len(piece), end))
    return spans


def edges(text: str, chars: int) -> str:
    """A long text's two ends, since a request stands before or after what was pasted with it."""
    return text if len(text) <= 2 * chars else f"{text[:chars]} {text[-chars:]}"


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def words(text: str) -> list[str]:
    """Folded words. In scripts written without spaces, a whole run is one word."""
    return [run or word for run, word in _WORD.findall(fold(text))]


def terms(text: str) -> list[str]:
    """Stems without stop words; for scripts without spaces, characters and their pairs."""
    found: list[str] = []
    for run, word in _WORD.findall(fold(text)):
        if run:
            found += [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
        elif word not in STOP_WORDS:
            found.append(stem(word))
    return found
