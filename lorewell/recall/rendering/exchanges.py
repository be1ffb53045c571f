"""Adds the context that a passage needs: the question that it answers, or its table's header.

The context is never stored with the passage, so it goes when its own turn is erased or deleted.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from lorewell.core.language.text import sentences
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.rendering.matches import Match
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.retrieval.intent import needs_memory
from lorewell.schemas.memory.memories import Episode

_ASKS = re.compile("[?？]")
_MAX_BORROWED_CHARS = 200
_SEPARATORS = {"|": 1, "\t": 1, ";": 2, ",": 2}
"""How many of each separator make a line count as a table's row."""


def in_context(
    match: Match, index: UserIndex, view: Visible, *, with_question: bool = False
) -> Match:
    """Adds the question or header. A longer answer gets its question only `with_question`."""
    if not isinstance(match.memory, Episode):
        return match
    layout, row = index.layout, index.row_of[match.memory.id]
    before = layout.replies_to[row] if with_question else layout.question[row]
    asked = index.memories[before] if before >= 0 and view.units[before] else None
    if isinstance(asked, Episode) and (_ASKS.search(asked.text) or _is_value(match, index)):
        return replace(match, question=_as_question(asked))
    if match.memory.position:
        above = (index.memories[each].text for each in layout.earlier_in_turn(row))
        return replace(match, header=_table_header(match.memory.text, above))
    return match


def _is_value(match: Match, index: UserIndex) -> bool:
    """Whether a curt reply has content: "10442" has, and "thanks" has not."""
    is_curt = index.layout.question[index.row_of[match.memory.id]] >= 0
    return is_curt and needs_memory(match.memory.text)


def _as_question(turn: Episode) -> Episode:
    """The turn, shortened to its last question."""
    if len(turn.text) <= _MAX_BORROWED_CHARS // 2:
        return turn
    said = sentences(turn.text)
    last = max((at for at, each in enumerate(said) if _ASKS.search(each)), default=len(said) - 1)
    # "Which one?" says nothing without the sentence before it.
    first = last if len(said[last]) > _MAX_BORROWED_CHARS // 5 else max(last - 1, 0)
    asked = " ".join(said[first : last + 1])
    cut = asked if len(asked) <= _MAX_BORROWED_CHARS else f"…{asked[-_MAX_BORROWED_CHARS:]}"
    return turn.model_copy(update={"text": cut})


def _table_header(passage: str, earlier: Iterable[str]) -> str | None:
    """The header of the table in which a passage starts. `earlier` comes nearest first."""
    opening = passage.partition("\n")[0]
    separator = next((each for each, n in _SEPARATORS.items() if opening.count(each) >= n), None)
    if separator is None:
        return None

    def is_row(line: str) -> bool:
        # A Markdown row starts with a bar. Other rows must match in separators, as prose has
        # commas.
        if opening.startswith("|"):
            return line.lstrip().startswith("|")
        return line.count(separator) == opening.count(separator)

    above = (line for text in earlier for line in reversed(text.split("\n")))
    rows = list(takewhile(is_row, above))
    return rows[-1].strip() if rows and (opening.startswith("|") or len(rows) > 2) else None
