"""The sentences that a person wrote as their own, without code, tables, logs or pasted text."""

from collections.abc import Iterator
from itertools import accumulate

import regex

from lorewell.core.extraction.lexicon import classes
from lorewell.core.extraction.parsing.tokens import QUOTATION
from lorewell.core.language.text import sentences

_FENCE = regex.compile(r'```|~~~|"""')
_ATTACHMENT = regex.compile(r"\[\w+: [^\[\]\n]*\]")
_BULLET = regex.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_NOT_PROSE = regex.compile(
    r"^(?:\s*(?:[>|#$]|//|--|/\*|\[?\d{4}-\d\d-\d\d[T ]\d|\[?\d\d:\d\d:\d\d|\[?[A-Z]{4,8}[\]:])"
    r"|\t| {4})|[{};]\s*$|^[\w.]+ ?[=(]"
)
_PASSAGE = regex.compile(r'(?<!\S)["“][^\s"“”][^"“”]*+(?<=\S)["”]')
_LETTER = regex.compile(
    r"^(?:Dear (?!(?i:diary|journal))[\w. ]{1,40}[,:]?|To whom it may concern.?|From: .*@.*"
    r"|-+ ?(?i:forwarded|original) message ?-+)\r?$",
    regex.MULTILINE,
)
_LABELLED = regex.compile(r"^(\w{1,20}): .*", regex.MULTILINE)
_VOICES = ("given_name", "relative", "voice")
# Longer than anything said in one breath; the bound also keeps the work linear in a turn's length.
_MAX_SENTENCE = 1_000
# The middle of a longer turn is a pasted document, which would hold up every turn behind it.
_READ_AT_EACH_END = 20_000


def own_sentences(text: str) -> list[str]:
    found = list(_sentences(text))
    ends = list(accumulate(map(len, found)))
    return [
        sentence
        for sentence, end in zip(found, ends, strict=True)
        if end <= _READ_AT_EACH_END or ends[-1] - end < _READ_AT_EACH_END
    ]


def _sentences(text: str) -> Iterator[str]:
    for outside_code in _FENCE.split(text)[::2]:
        own, *letter = _LETTER.split(_without_others(outside_code), maxsplit=1)
        for line in filter(None, _ATTACHMENT.sub("\n", own).split("\n")):
            line = _BULLET.sub("", line)
            if not _NOT_PROSE.search(line):
                yield from (s for s in _split(line) if len(s) <= _MAX_SENTENCE)
        if letter:
            return


def _without_others(text: str) -> str:
    """Without quotations too long for one token, and without the lines of a pasted dialogue."""
    text = _PASSAGE.sub(lambda quoted: quoted[0] if QUOTATION.fullmatch(quoted[0]) else "\n", text)
    labels = {label.lower() for label in _LABELLED.findall(text)}
    voices = {label for label in labels if not classes(label).isdisjoint(_VOICES)}
    if len(voices) < 2:
        return text
    return _LABELLED.sub(lambda line: line[0] if line[1].lower() == "me" else "", text)


def _split(line: str) -> Iterator[str]:
    """Sentences, none of which ends inside a quotation."""
    masked = QUOTATION.sub(lambda quoted: "x" * (len(quoted[0]) - 2) + quoted[0][-2:], line)
    end = 0
    for sentence in sentences(masked):
        start = masked.index(sentence, end)
        end = start + len(sentence)
        yield line[start:end]
