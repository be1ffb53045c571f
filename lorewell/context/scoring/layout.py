"""Splits a turn's text into sentences, captions and chunks of code or data, of bounded length."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import regex

from lorewell.core.language.chunks import chunks
from lorewell.core.language.text import sentences

Form = Literal["prose", "heading", "item", "caption", "code", "data"]

_MAX_CHARS = 600
"""The longest block. It keeps the work on a turn linear, and a session's state small."""

_CODE = regex.compile(r"```([^\n`]{0,20})\n(.*?)(?:```|\Z)", regex.DOTALL)
_CAPTION = regex.compile(r"(\[\w+: [^\[\]\n]{1,500}\])")
_BULLET = regex.compile(r"(?:[-*•]|\d{1,2}[.)])\s+")
_HEADING = regex.compile(r"#{1,6} |(?:\*\*|__)[^\n]*(?:\*\*|__):?$")
_DATA = regex.compile(r'[{|<]|\[[\[{"\d]|"[^"]*":|[\]}],?$')
_EMPHASIS = regex.compile(r"^#{1,6} +(?:\d+\. +)?|(?<!\w)\*\*(?=\S)|(?<=\S)\*\*(?!\w)")
_DATA_CHUNK = 160
_BREAKS = (r"\n", r"\},", r"[,;，；、](?!\d)", r"\s")


class TextBlock(NamedTuple):
    text: str
    form: Form
    gap: str
    """The white space that sets it off from the one before."""


def text_blocks(text: str) -> Iterator[TextBlock]:
    done = 0
    for block in _CODE.finditer(text):
        yield from _lines(text[done : block.start()])
        for chunk in chunks(block[2], _MAX_CHARS, _BREAKS):
            # Each chunk has a fence of its own, so that no choice of chunks leaves one open.
            lines = chunk.strip("\n")
            yield TextBlock(f"```{block[1]}\n{lines}\n```", "code", "\n")
        done = block.end()
    yield from _lines(text[done:])


def _lines(text: str) -> Iterator[TextBlock]:
    for line in filter(None, map(str.strip, text.split("\n"))):
        for at, (piece, form) in enumerate(_line(line)):
            yield TextBlock(piece, form, " " if at else "\n")


def _line(line: str) -> Iterator[tuple[str, Form]]:
    if _DATA.match(line):
        yield from ((chunk, "data") for chunk in _marked(line, _DATA_CHUNK))
        return
    form: Form = "prose"
    if bullet := _BULLET.match(line):
        line, form = line[bullet.end() :], "item"
    if _HEADING.match(line):
        form = "heading"
    for at, run in enumerate(_CAPTION.split(_EMPHASIS.sub("", line))):
        if at % 2:
            yield run, "caption"
        else:
            yield from ((chunk, form) for it in sentences(run) for chunk in _marked(it, _MAX_CHARS))


def _marked(text: str, most: int) -> list[str]:
    """Chunks, with an ellipsis wherever one breaks off."""
    cut = [chunk.strip() for chunk in chunks(text, most, _BREAKS)]
    return [f"{'…' * (at > 0)}{it}{'…' * (at < len(cut) - 1)}" for at, it in enumerate(cut)]
