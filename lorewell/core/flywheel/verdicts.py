"""Turns feedback, outcomes and the user's next turn into verdicts on replies and recalls."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

import regex

from lorewell.core.flywheel.conversation import Conversation, Exchange
from lorewell.core.flywheel.outcomes import success
from lorewell.core.language.emotion import mood
from lorewell.core.language.text import fold, terms
from lorewell.core.prompt.block_tags import without_echo
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.feedback import Signal, Verdict

_WEIGHTS: dict[Signal, float] = {
    "like": 1,
    "dislike": -1,
    "correction": -1,
    "outcome": 0.7,
    "told_you": -0.5,
    "copy": 0.4,
    "regenerate": -0.4,
    "asked_again": -0.3,
    "interrupt": -0.2,
}
# People interrupt a reply that is useless or has said enough, and copy one to use it or to mock it.
_UNCLEAR = ("interrupt", "copy")
_MOOD = 0.8
_OPENING_CHARS = 500

_TOLD_YOU = regex.compile(
    r"(?:^|[.!?] )\W*(?:"
    r"(?:no+|nope|but|wrong)\W+i(?:'ve| have)?(?: already| just)? (?:told you|said|mentioned)"
    r"|i(?:'ve| have)? (?:already|just) (?:told you|said|mentioned)"
    r"|i(?:'ve| have)? told you(?:,| i\b| my\b| that\b| not\b| already| before)"
    r"|that(?:'s| is) not what i (?:said|told|asked|meant)"
    r"|you(?:'ve| have)? (?:forgot|forgotten|keep forgetting)|how many times (?:do|must|have) i)"
)
_QUESTION = regex.compile(r"[?？]|^\W*(?:what|when|where|which|who|why|how)\b")
_ASKING_AGAIN = frozenset(terms("again ask asked please once more repeat still tell really"))


def verdicts(talk: Conversation, recall_ids: Collection[str]) -> list[Verdict]:
    """In the order of their events. A signal that is sent again replaces the earlier one."""
    latest: dict[object, Verdict] = {}
    reactions = {e.reaction.event_id: e for e in talk.exchanges.values() if e.reaction}
    for event in (each for each in talk.events.values() if each.kind != "fact"):
        if event.kind == "message":
            found = _reaction(event, reactions.get(event.event_id))
        else:
            found = _sent(event, talk, recall_ids)
        for verdict in found:
            name = _occasion(verdict, event)
            latest.pop(name, None)
            latest[name] = verdict
    return list(latest.values())


def receptions(found: Iterable[Verdict], of: Literal["reply_id", "recall_id"]) -> dict[str, float]:
    """Sums the weights for each reply or recall. Any dislike or correction makes the total -1."""
    weights: defaultdict[str, list[float]] = defaultdict(list)
    for verdict in found:
        if name := getattr(verdict, of):
            weights[name].append(verdict.weight)
    return {name: -1 if -1 in own else sum(own) for name, own in weights.items()}


def references(event: LoggedEvent) -> set[str]:
    """The ids in an event that may be a recall's."""
    return {name for name in (event.target, event.recall_id) if name}


def _sent(event: LoggedEvent, talk: Conversation, recall_ids: Collection[str]) -> Iterator[Verdict]:
    names = [*filter(None, (event.target, event.reply_to, event.recall_id))]
    replies = (talk.named(name, event) for name in names)
    exchange = next(filter(None, replies), None) if names else talk.latest.get(event.event_id)
    recall_id = next((name for name in names if name in recall_ids), None)
    signal: Signal = event.signal if event.kind == "feedback" and event.signal else "outcome"
    names_items = event.memory_ids and signal in ("like", "dislike")
    if exchange and names_items and {*names} == {exchange.reply.recall_id}:
        # A vote on a recall's items says nothing of the reply that followed it.
        exchange, recall_id = None, names[0]
    reaction = exchange.reaction if exchange else None
    weight = _WEIGHTS[signal]
    if signal == "outcome":
        weight *= success(event) or _mood_of(reaction)
    elif signal in _UNCLEAR:
        weight += _MOOD * _mood_of(reaction)
    if weight:
        weight = round(min(max(weight, -0.7), 0.7) if signal in _UNCLEAR else weight, 3)
        yield _verdict(event, signal, weight, exchange, recall_id)


def _reaction(turn: LoggedEvent, exchange: Exchange | None) -> Iterator[Verdict]:
    if exchange is None:
        return
    if _TOLD_YOU.search(text := _opening(turn)):
        yield _verdict(turn, "told_you", _WEIGHTS["told_you"], exchange)
    elif exchange.question and _asks_again(_opening(exchange.question), text):
        yield _verdict(turn, "asked_again", _WEIGHTS["asked_again"], exchange)


def _verdict(
    event: LoggedEvent,
    signal: Signal,
    weight: float,
    exchange: Exchange | None,
    recall_id: str | None = None,
) -> Verdict:
    return Verdict(
        event_id=event.event_id,
        signal=signal,
        weight=weight,
        reply_id=exchange.reply.event_id if exchange else None,
        recall_id=recall_id or (exchange.reply.recall_id if exchange else None),
        memory_ids=tuple(sorted(set(event.memory_ids))),
    )


def _occasion(verdict: Verdict, event: LoggedEvent) -> object:
    if verdict.signal in ("correction", "outcome"):
        return event.event_id
    # A like after a dislike is a change of mind.
    signal = "like" if verdict.signal == "dislike" else verdict.signal
    return verdict.reply_id or event.target, signal, verdict.memory_ids


def _asks_again(first: str, second: str) -> bool:
    """Whether `second` repeats the question. A new word makes it another: "and in Paris?"."""
    if not _QUESTION.search(second):
        return False
    before, now = set(terms(first)) - _ASKING_AGAIN, set(terms(second)) - _ASKING_AGAIN
    return bool(now) and now <= before and len(now) >= 0.7 * len(before)


def _mood_of(turn: LoggedEvent | None) -> float:
    return mood(_opening(turn), turn.signals) if turn else 0


def _opening(turn: LoggedEvent) -> str:
    return fold(without_echo(turn.content)[:_OPENING_CHARS])
