"""Groups a user's events into exchanges: each reply, with its question and the reaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lorewell.core.ingest.conversation import SESSION_GAP
from lorewell.schemas.events.event import BY_HAND, LoggedEvent

_EARLIER_TURNS = 8


@dataclass(eq=False, repr=False)
class Exchange:
    reply: LoggedEvent
    question: LoggedEvent | None
    earlier: list[LoggedEvent]
    """The last turns before the question."""
    system: LoggedEvent | None
    is_all_text: bool = True
    """No attachment, result of a tool or overheard turn went into it."""
    reaction: LoggedEvent | None = None
    """The user's next turn."""
    previous_exchange: "Exchange | None" = None
    next_exchange: "Exchange | None" = None
    """The replies before and after it in the session."""

    @property
    def asked(self) -> str:
        return self.question.content if self.question else ""


class Conversation:
    def __init__(self, events: Iterable[LoggedEvent]) -> None:
        """Events at one instant keep the order in which they are given."""
        self.events = {e.event_id: e for e in sorted(events, key=lambda e: e.occurred_at)}
        self._place = {name: place for place, name in enumerate(self.events)}
        self.exchanges: dict[str, Exchange] = {}
        """By the reply's id."""
        self._named: defaultdict[str, list[Exchange]] = defaultdict(list)
        said = (event for name, event in self.events.items() if not name.startswith(BY_HAND))
        for session in _sessions(said):
            self._follow(session)
        self.latest = dict(self._before_outcomes())
        """For each outcome, the exchange just before it."""

    def named(self, name: str, event: LoggedEvent) -> Exchange | None:
        """The exchange that `event` refers to by that id.

        A regenerated reply shares its recall's id, so this is the last match before the event.
        """
        replies, place = self._named.get(name, []), self._place[event.event_id]
        before = [each for each in replies if self._place[each.reply.event_id] < place]
        return before[-1] if before else next(iter(replies), None)

    def _follow(self, session: list[LoggedEvent]) -> None:
        turns: list[LoggedEvent] = []
        asked: dict[str | None, int] = {}
        """The index in `turns` of each user turn by id, and of the latest under None."""
        system = last = None
        is_all_text = True
        for event in (each for each in session if each.kind == "message"):
            if event.role in ("system", "developer"):
                system = event
            elif event.role == "tool" or event.overheard:
                is_all_text = False
            elif event.role == "user":
                if last and turns[-1] is last.reply:
                    last.reaction = event
                asked[None] = asked[event.event_id] = len(turns)
                turns.append(event)
                is_all_text = bool(event.content.strip()) and not event.attachments
            elif event.content.strip():
                at = asked.get(event.reply_to, asked.get(None))
                question = self.events.get(event.reply_to or "") if at is None else turns[at]
                earlier = turns[max(at - _EARLIER_TURNS, 0) : at] if at else []
                last = self._add(Exchange(event, question, earlier, system, is_all_text), last)
                turns.append(event)

    def _before_outcomes(self) -> Iterator[tuple[str, Exchange]]:
        last: dict[str | None, Exchange] = {}
        """The latest exchange of each session, and of all sessions under None."""
        for name, event in self.events.items():
            if exchange := self.exchanges.get(name):
                last[None] = last[event.session_id] = exchange
            elif event.kind == "outcome" and (before := last.get(event.session_id)):
                is_recent = event.occurred_at - before.reply.occurred_at < SESSION_GAP
                if event.session_id or is_recent:
                    yield name, before

    def _add(self, exchange: Exchange, last: Exchange | None) -> Exchange:
        if last:
            last.next_exchange, exchange.previous_exchange = exchange, last
        self.exchanges[exchange.reply.event_id] = exchange
        for name in names_of(exchange.reply):
            self._named[name].append(exchange)
        return exchange


def names_of(reply: LoggedEvent) -> set[str]:
    """The ids by which feedback can refer to a reply."""
    names = (reply.event_id, reply.recall_id, reply.metadata.get("response_id"))
    return {name for name in names if isinstance(name, str)}


def _sessions(events: Iterable[LoggedEvent]) -> Iterable[list[LoggedEvent]]:
    named: defaultdict[str, list[LoggedEvent]] = defaultdict(list)
    unnamed: list[list[LoggedEvent]] = []
    for event in events:
        if event.session_id:
            named[event.session_id].append(event)
        elif unnamed and event.occurred_at - unnamed[-1][-1].occurred_at < SESSION_GAP:
            unnamed[-1].append(event)
        else:
            unnamed.append([event])
    return [*named.values(), *unnamed]
