"""Dates, durations, schedules and ages as single tokens, which would otherwise pass for objects."""

from collections.abc import Iterator, Sequence

import regex

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing.tokens import Phrase, Token, spell
from lorewell.core.language.dates import DateMention

# Over a sketch of the tokens, one letter each: see `_letter`.
_MEASURES = regex.compile(
    r"(?P<age>[nd]so)"
    r"|(?P<duration>f[ndra]*s|(?<=b.?)[nd]s)"
    r"|(?P<schedule>e[nd]?[sw]w?|(?:[nd]t|T)as|(?<=.)[nd][swW]as|(?<=i)W)"
    r"|(?P<day_of_year>md|d/?m)"
)
_ORDINAL = regex.compile(r"\d\d?(?:st|nd|rd|th)?")
_BY_WORD = {
    "old": "o",
    "for": "f",
    "a": "a",
    "per": "a",
    "every": "e",
    "each": "e",
    "most": "e",
    "times": "t",
    "once": "T",
    "twice": "T",
    "of": "/",
    "on": "i",
    "at": "i",
    "been": "b",
}
_BY_CLASS = {"number": "n", "span": "s", "month": "m", "recurring": "w", "roughly": "r"}


def join_times(tokens: list[Token], dates: Sequence[DateMention], sentence: str) -> Phrase:
    return tuple(_join_measures(_join_dates(tokens, dates, sentence)))


def _join_dates(tokens: list[Token], dates: Sequence[DateMention], sentence: str) -> list[Token]:
    for date in dates:
        inside = [at for at, t in enumerate(tokens) if date.start < t.end and t.start < date.end]
        inside = [at for at in inside if tokens[at].text[0].isalnum() or len(inside) > 1]
        if inside:
            start, end = tokens[inside[0]].start, tokens[inside[-1]].end
            text = sentence[start:end]
            joined = Token(
                text, start, end, "TIME", text.lower(), lexicon.classes(text.lower()), date
            )
            tokens[inside[0] : inside[-1] + 1] = [joined]
    return tokens


def _join_measures(tokens: list[Token]) -> Iterator[Token]:
    done = 0
    for found in _MEASURES.finditer("".join(map(_letter, tokens))):
        yield from tokens[done : found.start()]
        run, name, done = tokens[found.start() : found.end()], str(found.lastgroup), found.end()
        tag = "JJ" if name == "age" else "TIME"
        yield Token(spell(run), run[0].start, run[-1].end, tag, run[0].word, frozenset([name]))
    yield from tokens[done:]


def _letter(token: Token) -> str:
    """The word's own letter or its class's; "d" may be a day of the month, and "W" is "Mondays"."""
    if token.date:
        return "w" if token.is_a("recurring") else "-"
    if _ORDINAL.fullmatch(token.word):
        return "d"
    letter = _BY_WORD.get(token.word) or next(
        (letter for name, letter in _BY_CLASS.items() if name in token.classes), "-"
    )
    return "W" if letter == "w" and token.word.endswith("s") else letter
