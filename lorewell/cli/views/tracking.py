"""How a user's lists, amounts, goals and documents look in a terminal."""

from lorewell.cli.views import View, count, in_project, inert, table
from lorewell.recall.overview import overview_of
from lorewell.schemas.memory.overview import Month, ShownAmount, ShownGoal
from lorewell.schemas.memory.tracking import Document, ListItem, Tracked

_KINDS = {"todo": "to do", "buy": "to buy", "event": "event"}


def tracked(found: Tracked, *, closed: bool) -> View:
    if found == Tracked():
        yield "No lists, amounts, goals or documents."
    items = [item for item in found.items if closed or item.status == "open"]
    if items:
        yield table(["List", "Item", "Status", "Added", "Due"], map(_item, items))
    if left_out := len(found.items) - len(items):
        yield f"To see {count(left_out, 'closed item')} too, add --closed."
    overview = overview_of(found)
    for month in reversed(overview.months):
        yield from _month(month)
    if found.goals:
        yield table(["Goal", "For", "Set on"], map(_goal, reversed(overview.goals)))
    for document in found.documents:
        yield from _document(document)


def _item(item: ListItem) -> list[str]:
    text = in_project(_by(item.text, item.speaker), item.project)
    status = f"{item.status} {item.closed_on or ''}".strip()
    if item.status == "open" and (item.doubt or not item.is_sure):
        status += f" (perhaps over; {item.doubt})" if item.doubt else " (unsure)"
    name = item.list_name or _KINDS[item.kind]
    return [name, text, status, str(item.added_on), str(item.due_on or "")]


def _month(month: Month) -> View:
    totals = [_by(f"{it.kind} {it.written}", it.speaker) for it in month.totals]
    summary = "; ".join([count(len(month.amounts), "amount"), *totals])
    yield inert(f"{month.first_day:%Y-%m}: {summary}")
    yield table(["Day", "Kind", "Amount", "For", "Memory"], map(_amount, reversed(month.amounts)))


def _amount(amount: ShownAmount) -> list[str]:
    topic = _by(amount.topic, amount.speaker)
    return [str(amount.day), amount.kind, amount.written, topic, amount.memory_id]


def _goal(goal: ShownGoal) -> list[str]:
    period = f" a {goal.per}" if goal.per else ""
    aim = f"at {goal.bound} {goal.written}{period}"
    return [aim, _by(goal.topic, goal.speaker), str(goal.day)]


def _document(document: Document) -> View:
    name = ": ".join(filter(None, [document.kind, document.title]))
    yield inert(f"{name} (begun {document.started_on}, last revised {document.revised_on})")
    yield from (inert(f"- {line}") for line in document.lines)


def _by(text: str, speaker: str | None) -> str:
    return f"{text} ({speaker})" if speaker else text
