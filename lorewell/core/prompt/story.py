"""Fits recalled items into a budget and orders them oldest first, each with its later updates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date

from lorewell.core.prompt.block_tags import CLOSE, OPEN, as_data
from lorewell.core.prompt.rollups import sections
from lorewell.schemas.flywheel.procedures import Guidance
from lorewell.schemas.memory.memories import Question
from lorewell.schemas.memory.tracking import Rollup
from lorewell.schemas.recall.search import RecalledItem

Count = Callable[[str], int]

LATER_WINS = "Oldest first. Later words win."
RECORD = "product record"
"""Marks the line of a keyed fact."""
_BRACKETS = str.maketrans("[]", "()")


def fill(
    ranked: Iterable[RecalledItem], room: float, count: Count, shown: Iterable[RecalledItem] = ()
) -> Iterator[RecalledItem]:
    """The items that fit together with their later updates. `shown` lines cost nothing.

    If an item and its updates do not fit, only the last update is tried.
    """
    paid = {item.id for item in shown}
    taken: set[str] = set()
    for item in ranked:
        for form in (item, *item.later[-1:]):
            new = [each for each in (form, *form.later) if each.id not in paid]
            size = size_of((each.line for each in new), count)
            if size <= room:
                room -= size
                paid.update(each.id for each in new)
                if form.id not in taken:
                    taken.add(form.id)
                    yield form
                break


def in_order(items: Iterable[RecalledItem]) -> list[RecalledItem]:
    """The items and their later updates, each once, in the order said."""
    items = list(items)
    unique = {later.id: later for item in items for later in item.later}
    unique |= {item.id: item for item in items}
    return sorted(unique.values(), key=lambda item: item.place)


def size_of(lines: Iterable[str], count: Count) -> int:
    return sum(count(line + "\n") for line in lines)


def dated(day: date | None, text: str, *notes: str) -> str:
    return noted([day.isoformat() if day else "date unknown", *notes], text)


def noted(notes: Iterable[str], text: str) -> str:
    return f"- [{as_data(', '.join(notes))}] {as_data(text)}"


def project_note(own: str | None, asked: str | None) -> list[str]:
    """Where several projects are shown, it keeps one's words from seeming to update another's."""
    return [label("project", own)] if own and own != asked else []


def label(kind: str, name: str) -> str:
    """A note that names a project or a space. The name cannot close its line's brackets."""
    return f"{kind} {as_data(name).translate(_BRACKETS)}"


def block(
    lines: Sequence[str],
    learnt: Sequence[Guidance] = (),
    questions: Iterable[Question] = (),
    rollups: Sequence[Rollup] = (),
) -> str:
    """The memory block of a recall. Those of a prompt are built in `memory_blocks.py`."""
    heading = [LATER_WINS] if len(lines) > 1 else []
    advice = [dated(each.learnt_on, each.text, each.kind) for each in learnt]
    asks = [dated(each.said_on, each.text, "ask the user") for each in questions]
    whole = [OPEN, *heading, *lines, *advice, *asks, *sections(rollups), CLOSE]
    return "\n".join(whole) if lines or advice or rollups else ""
