"""Reads the marked turns of `benchmarks/data/statements`. Run it on files to check them."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lorewell.core.extraction.labels import FLAGS, RELATIONS

_ROLES = {"{": "clause", "[": "object", "<": "subject", "(": "attribute"}
_OPENERS = dict(zip("}]>)", "{[<(", strict=True))
_MARK = re.compile(r"(\|[^\[\]|]*\]|[{}\[\]<>()])")


class Mark(NamedTuple):
    role: str
    start: int
    end: int
    relation: str = ""
    flags: frozenset[str] = frozenset()


@dataclass
class Marked:
    text: str
    marks: list[Mark] = field(default_factory=list)
    language: str = "en"
    is_unreal: bool = False
    question: "Marked | None" = None
    earlier: "Marked | None" = None
    effect: str = ""
    """What it does to `earlier`: outdates (>), spares (+) or restates (=)."""


def parse(line: str) -> Marked:
    text, marks, opened = "", [], list[tuple[str, int]]()
    for at, part in enumerate(_MARK.split(line)):
        if at % 2 == 0:
            text += part
        elif part in _ROLES:
            if opened and (part == "{" or opened[-1][0] != "{"):
                raise ValueError(f"{part} inside {opened[-1][0]}")
            opened.append((part, len(text)))
        else:
            if not opened or opened[-1][0] != _OPENERS[part[-1]]:
                raise ValueError(f"{part[-1]} closes nothing")
            opener, start = opened.pop()
            relation, *flags = part[1:-1].split() or [""]
            if opener == "[" and (relation not in RELATIONS or not {*flags} <= {*FLAGS}):
                raise ValueError(f"unknown relation or flag in {part}")
            marks.append(Mark(_ROLES[opener], start, len(text), relation, frozenset(flags)))
    if opened:
        raise ValueError(f"{opened[-1][0]} is not closed")
    return Marked(text, marks)


def _check(turn: Marked) -> None:
    clauses = [mark for mark in turn.marks if mark.role == "clause"]
    for mark in turn.marks:
        if not any(each.start <= mark.start and mark.end <= each.end for each in clauses):
            raise ValueError(f"the {mark.role} is outside any clause")
    asked = turn.question and any(mark.role == "object" for mark in turn.question.marks)
    objects = [mark for mark in turn.marks if mark.role == "object"]
    if not asked and any(all(not c.start <= o.start < c.end for o in objects) for c in clauses):
        raise ValueError("a clause has no object")


def read(path: Path, faults: list[str] | None = None) -> Iterator[Marked]:
    """A malformed line raises, unless `faults` is there to collect it."""
    language, question, base = "en", None, None
    for number, line in enumerate(path.read_text().splitlines(), 1):
        kind, _, rest = line.replace("\\n", "\n").partition(" ")
        try:
            if kind == "@":
                language = rest.strip()
            elif kind == "Q":
                question = parse(rest)
            elif kind in ("U", "N", ">", "+", "="):
                turn = Marked(rest) if kind == "N" else parse(rest)
                turn.language, turn.question, question = language, question, None
                turn.is_unreal = kind == "N" and path.name.startswith("traps")
                _check(turn)
                if kind == "U":
                    base = turn
                elif kind != "N":
                    turn.earlier, turn.effect = base, kind
                yield turn
            elif kind:
                raise ValueError("unknown start of line")
        except ValueError as error:
            if faults is None:
                raise ValueError(f"{path}:{number}: {error}") from None
            faults.append(f"{path.name}:{number}: {error}: {line}")


if __name__ == "__main__":
    found: list[str] = []
    count = sum(1 for name in sys.argv[1:] for _ in read(Path(name), found))
    print(*found, f"{count} turns, {len(found)} malformed", sep="\n")
