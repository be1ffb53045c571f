"""Orders claims by event time, and decides when each held, was superseded or is disputed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from lorewell.core.ingest.claims import contradict
from lorewell.schemas.memory.ledger import Claim

DECISIVE_MARGIN = 0.15
# "Since 2019" may mean any day of that year, so only a longer overlap is a contradiction.
VAGUENESS = timedelta(days=366)
# For this long after a new car is announced, "I sold my car" is about the previous one.
HANDOVER = timedelta(days=60)
_TICK = timedelta(microseconds=1)
_EVER = datetime.min.replace(tzinfo=UTC)


@dataclass(eq=False)
class Interval:
    """A period in which one thing held, with the claims that say so."""

    name: tuple[str, int]
    """Its first claim's key, and how many earlier intervals began with that key."""
    start: datetime
    claims: list[Claim] = field(default_factory=list)
    wordings: dict[str, Claim] = field(default_factory=dict)
    """One claim for each key. There are several after a merge."""
    expires: datetime | None = None
    end: datetime | None = None
    successor: "Interval | None" = None
    rivals: list["Interval"] = field(default_factory=list)

    def add(self, claim: Claim) -> None:
        self.claims.append(claim)
        self.wordings[claim.key] = claim
        self.expires = claim.valid_to or self.expires

    def is_open(self, moment: datetime) -> bool:
        return self.end is None and (self.expires is None or moment < self.expires)

    def close(self, moment: datetime, successor: "Interval | None") -> None:
        self.end, self.successor = max(moment, self.start), successor


def stretches(claims: Iterable[Claim], merged: Mapping[str, str]) -> list[Interval]:
    """`merged` maps each key that has synonyms to one name that they share."""
    timeline = _Timeline(merged)
    asserted = _redated([c for c in claims if c.is_asserted])
    for claim in sorted((each for each in asserted if not each.is_keyed), key=_order):
        timeline.add_claim(claim)
    return [*timeline.intervals, *_keyed(each for each in asserted if each.is_keyed)]


def _keyed(claims: Iterable[Claim]) -> list[Interval]:
    """Each value holds until its key's next. No other claim, merge or weighing has a say."""
    intervals: list[Interval] = []
    latest: dict[str, Interval] = {}
    begun = Counter[str]()
    # By length first, so that the id 10 follows 9.
    for claim in sorted(claims, key=lambda c: (c.said_at, len(c.event_id), c.event_id)):
        last = latest.get(claim.slot)
        if last is None or claim.key not in last.wordings:
            interval = latest[claim.slot] = Interval((claim.key, begun[claim.key]), claim.said_at)
            begun[claim.key] += 1
            intervals.append(interval)
            if last and last.end is None:
                last.close(claim.said_at, interval)
            if claim.ended:
                interval.close(claim.said_at, None)
        latest[claim.slot].add(claim)
    return intervals


def _order(claim: Claim) -> tuple[datetime, str, int, str]:
    return claim.said_at, claim.event_id, claim.position, claim.id


def _redated(claims: list[Claim]) -> list[Claim]:
    """Moves each claim from a wrong clock to just before the real ones that share a slot with it.

    When it arrived plays no part, so the order of arrival cannot matter.
    """
    if not (misdated := [claim for claim in claims if claim.misdated]):
        return claims
    real = [claim for claim in claims if not claim.misdated]
    earliest: dict[str, datetime] = {}

    def note(claim: Claim, moment: datetime) -> None:
        earliest.update({slot: min(moment, earliest.get(slot, moment)) for slot in claim.slots})

    for claim in real:
        note(claim, min(claim.said_at, claim.valid_from or claim.said_at))
    # The latest goes first, so that those from one clock keep their order.
    for claim in sorted(misdated, key=_order, reverse=True):
        if rivals := [earliest[slot] for slot in claim.slots if slot in earliest]:
            note(claim, moment := min(rivals) - _TICK)
            real.append(claim.model_copy(update={"said_at": moment, "valid_from": None}))
        else:
            real.append(claim)
    return real


class _Timeline:
    def __init__(self, merged: Mapping[str, str]) -> None:
        self.intervals: list[Interval] = []
        self._merged = merged
        self._latest: dict[tuple[str, bool], Interval] = {}
        self._begun: Counter[str] = Counter()
        self._in_slot: defaultdict[str, list[Interval]] = defaultdict(list)
        self._named: defaultdict[str, dict[Interval, Claim]] = defaultdict(dict)

    def add_claim(self, claim: Claim) -> None:
        named = [interval for name in claim.ends for interval in self._meant_by(name, claim)]
        interval = self._add_ending(claim, bool(named)) if claim.ended else self._add_value(claim)
        for outdated in (*named, *(self._open(key, claim.said_at) for key in claim.replaces)):
            if outdated and outdated is not interval and outdated.end is None:
                outdated.close(interval.start if claim.sets_dates else claim.said_at, interval)
        for name in claim.known_as:
            self._named[claim.name_slot(name)][interval] = claim

    def _meant_by(self, name: str, claim: Claim) -> list[Interval]:
        """The intervals that `name` ends: none if it fits two things, or the claim's own thing."""
        whose = claim.name_slot(name)
        bearers = {s: c for s, c in self._named[whose].items() if s.is_open(claim.said_at)}
        self._named[whose] = bearers
        meant = {s: c for s, c in bearers.items() if not _is_spared(s, c, name, claim)}
        things = {each.known_as for each in meant.values()}
        is_one = any(all(other[0] in thing for other in things) for thing in things)
        is_own = bool(claim.known_as) and any(
            thing[0] in claim.known_as or claim.known_as[0] in thing for thing in things
        )
        return list(meant) if is_one and not is_own else []

    def _add_ending(self, claim: Claim, ends_another: bool) -> Interval:
        """Records that something has ended, and closes that same thing but no other value."""
        ending = self._open(claim.key, claim.said_at)
        record = self._latest.get(self._meaning(claim.key, ended=True))
        if ending or ends_another or record is None:
            record = self._begin(claim)
            record.close(min(claim.valid_to or claim.said_at, claim.said_at), None)
        record.add(claim)
        if ending:
            ending.close((claim.sets_dates and record.end) or claim.said_at, record)
        return record

    def _add_value(self, claim: Claim) -> Interval:
        # An editor may move the end of a fact even after it has expired.
        moment = _EVER if claim.sets_dates and claim.key in claim.replaces else claim.said_at
        interval = self._open(claim.key, moment) or self._begin(claim)
        interval.add(claim)
        if claim.sets_dates:
            self._set_dates(interval, claim)
        others = [
            other
            for other in self._in_slot[claim.slot]
            if other is not interval and other.is_open(claim.said_at)
        ]
        self._in_slot[claim.slot] = [*others, interval]
        for other in others:
            if interval.end is None and any(contradict(claim, c) for c in other.wordings.values()):
                _contest(other, interval)
        return interval

    def _set_dates(self, interval: Interval, claim: Claim) -> None:
        """What the interval replaced ends where it now begins."""
        before = [i for i in self.intervals if i.successor is interval and i.end == interval.start]
        start = min(claim.valid_from or interval.start, claim.said_at)
        interval.start = max([start, *(each.start for each in before)])
        interval.expires = claim.valid_to
        for each in before:
            each.end = interval.start

    def _begin(self, claim: Claim) -> Interval:
        start = min(filter(None, [claim.valid_from, claim.said_at, claim.valid_to]))
        interval = Interval((claim.key, self._begun[claim.key]), start)
        self._begun[claim.key] += 1
        self._latest[self._meaning(claim.key, claim.ended)] = interval
        self.intervals.append(interval)
        return interval

    def _open(self, key: str, moment: datetime) -> Interval | None:
        interval = self._latest.get(self._meaning(key, ended=False))
        return interval if interval and interval.is_open(moment) else None

    def _meaning(self, key: str, ended: bool) -> tuple[str, bool]:
        return self._merged.get(key, key), ended


def _is_spared(interval: Interval, naming: Claim, name: str, ending: Claim) -> bool:
    """Whether an ending skips this interval: it was stated at the same moment, or is too new."""
    first = interval.claims[0]
    is_new = first.marks_change and ending.said_at - first.said_at < HANDOVER
    is_loose = name != naming.known_as[0] and not ending.known_as
    return interval.claims[-1].said_at == ending.said_at or (is_new and is_loose)


def _contest(holder: Interval, challenger: Interval) -> None:
    """Settles a conflict by event time, or else by weight, or else marks the two as disputed."""
    old, new = holder.claims[-1], challenger.claims[-1]
    simultaneous = old.said_at == new.said_at and old.event_id != new.event_id
    # A claim that is repeated settles the dispute that it raised the first time.
    reaches_back = len(challenger.claims) == 1 and (
        new.denies_past or challenger.start + VAGUENESS < old.said_at
    )
    lead = _weight(new) - _weight(old)
    if (
        not (simultaneous or reaches_back)
        or new.origin in ("hand", "correction")
        or lead >= DECISIVE_MARGIN
    ):
        challenger.start = max(challenger.start, holder.start if new.sets_dates else old.said_at)
        holder.close(challenger.start, challenger)
    elif simultaneous and lead <= -DECISIVE_MARGIN:
        challenger.close(challenger.start, holder)
    elif challenger not in holder.rivals:
        holder.rivals.append(challenger)
        challenger.rivals.append(holder)


def _weight(claim: Claim) -> float:
    return claim.confidence + 0.4 * claim.emotion_entropy + 0.3 * claim.marks_change
