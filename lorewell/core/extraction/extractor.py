"""Plain first-person sentences, read by pattern."""

from collections.abc import Iterator, Sequence

import regex

from lorewell.core.text import sentences
from lorewell.schemas.statement import Category, Statement, Turn

_PATTERNS: list[tuple[str, str, str, Category]] = [
    ("(?: live in|(?:'ve)? moved(?: back)? to)", "lives_in", "lives in", "identity"),
    (" work at", "works_at", "works at", "identity"),
    ("(?:'m| am) allergic to", "allergic_to", "is allergic to", "health"),
    (" (?:love|like|enjoy)", "likes", "likes", "preference"),
    (" (?:hate|can't stand)", "likes", "dislikes", "preference"),
    (" (?:have|own|keep)", "has", "has", "possession"),
    (" play", "plays", "plays", "habit"),
    (" speak", "speaks", "speaks", "identity"),
    (" drive", "drive", "drives", "habit"),
    (" drink", "drink", "drinks", "habit"),
    (" use", "uses", "uses", "habit"),
]
_OBJECT = r" (?!it\b|that\b|you\b)([\w ]+?)( now| any more)?(?:[.,!]|$)"


class LocalExtractor:
    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        return [list(_statements(turn)) for turn in turns]


def _statements(turn: Turn) -> Iterator[Statement]:
    for sentence in sentences(turn.text):
        for verb, predicate, wording, category in _PATTERNS:
            if found := regex.search(rf"(?i)(?<!if )\b(?:I|we){verb}{_OBJECT}", sentence):
                yield Statement(
                    subject=turn.subject,
                    predicate=predicate,
                    object=found[1],
                    text=f"{turn.name} {wording} {found[1]}.",
                    category=category,
                    quote=sentence,
                    negated=wording == "dislikes",
                    exclusive=predicate in {"lives_in", "works_at"},
                    marks_change=bool(found[2]) or "moved" in found[0],
                )
