"""Writing recalled memories as a block for a prompt, within a budget."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

from lorewell.core.echo import CLOSE, OPEN, as_data
from lorewell.recall.matches import Match
from lorewell.schemas.memory import Fact, Question
from lorewell.schemas.procedures import Guidance

_GUIDANCE_SHARE = 0.4


def line(match: Match, today: date) -> str:
    memory = match.memory
    notes = [f"{memory.last_confirmed:%Y-%m-%d}"]
    text = memory.text
    if memory.kind == "fact":
        notes += _fact_notes(memory, match, today)
    elif match.status == "superseded":
        notes.append("superseded in whole or part")
    if memory.kind == "episode":
        text = f"{memory.said_by}: {text}"
        if resolved := {
            f"{each.phrase} = {each.label}": 0 for each in memory.dates if each.relative
        }:
            text += f" ({'; '.join(resolved)})"
    if match.weak:
        notes.append("weak match")
    return f"- [{', '.join(notes)}] {as_data(text)}"


def _fact_notes(fact: Fact, match: Match, today: date) -> list[str]:
    notes = [] if match.status == "active" else [str(match.status)]
    if fact.valid_to:
        notes.append(f"until {fact.valid_to:%Y-%m-%d}")
    # A move has a date too, but "past" would read as if the address no longer held.
    if fact.happens_on and not fact.valid_to and fact.category != "identity":
        notes.append("past" if fact.happens_on < today else "upcoming or today")
    return notes


def block(
    lines: Sequence[str], learnt: Sequence[Guidance] = (), questions: Iterable[Question] = ()
) -> str:
    advice = [f"- [{each.kind}] {as_data(each.text)}" for each in learnt]
    asks = [f"- [ask the user] {as_data(question.text)}" for question in questions]
    return "\n".join([OPEN, *lines, *advice, *asks, CLOSE]) if lines or advice else ""


def affordable(
    learnt: Iterable[Guidance], budget: int, count_tokens: Callable[[str], int]
) -> list[Guidance]:
    """Those that leave the larger part of the budget to memories."""
    kept: list[Guidance] = []
    for each in learnt:
        if count_tokens(block([], [*kept, each])) <= _GUIDANCE_SHARE * budget:
            kept.append(each)
    return kept


def fitting(
    matches: Iterable[Match],
    learnt: Sequence[Guidance],
    today: date,
    budget: int,
    count_tokens: Callable[[str], int],
) -> Iterable[Match]:
    """A passage that is too long gives way to its fact, or else to whatever comes next."""
    room = budget - count_tokens(block([], learnt) or f"{OPEN}\n{CLOSE}")
    shown: set[str] = set()
    for match in matches:
        for form in filter(None, (match, match.in_brief())):
            size = count_tokens(line(form, today) + "\n")
            if size <= room and form.memory.id not in shown:
                room -= size
                shown.add(form.memory.id)
                yield form
                break
