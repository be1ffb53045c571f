"""Reads the marked turns of `benchmarks/data/spans`. Run it on files to check them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lorewell.core.tracking.tagger import LABELS

_MARK = re.compile(r"\[([^\[\]|]+)\|([^\[\]|]+)\]")


class Marked(NamedTuple):
    text: str
    marks: list[tuple[int, int, str]]
    """The start, end and label of each."""
    language: str = "en"
    has_tastes: bool = False
    """Whether any taste in it is marked. Otherwise an unmarked word may be one."""


def parse(line: str) -> Marked:
    plain, *rest = _MARK.split(line.replace("\\n", "\n"))
    marks = []
    for words, label, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if label not in LABELS:
            raise ValueError(f"unknown label {label}")
        marks.append((len(plain), len(plain) + len(words), label))
        plain += words + after
    if set(plain) & set("[]|"):
        raise ValueError("a stray bracket or bar")
    return Marked(plain, marks)


def lines_of(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each turn's line number, language and marked text."""
    language = "en"
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.startswith("@ "):
            language = line[2:].strip()
        elif line.strip():
            yield number, language, line


if __name__ == "__main__":
    for name in sys.argv[1:]:
        for number, _, line in lines_of(Path(name)):
            try:
                parse(line)
            except ValueError as error:
                print(f"{name}:{number}: {error}")
