"""Turns the amounts that were mentioned into rows: each counted once, and as last corrected."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain, islice

import regex

from lorewell.core.tracking.matching import Likeness
from lorewell.core.tracking.mentions import OWN, UNLIKELY, Mention, Mentions
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.tagger import GOALS, SURE
from lorewell.schemas.memory.tracking import Amount, Goal

_REFERS_BACK = timedelta(days=60)
_SAME_OCCASION, _AT_ONCE = timedelta(hours=2), timedelta(minutes=15)
_HABIT = 2
_USUAL_RANGE, _SLIP_RANGE = 4, 101
"""By what factor an amount may differ from the usual ones, and from one that it corrects."""
_ONE_MORE = regex.compile(
    r"(?i)\b(?:another|second|third|extra|additional|more|again(?![,:])|home|back|return)\b"
)
_TIME_OF_DAY = regex.compile(
    r"(?i)\b(?:morning|noon|afternoon|evening|night|\d\d?(?::\d\d)? ?[ap]m)"
)
_BEGINS = {"afternoon": 12, "evening": 17, "night": 19}
_RARE = 500
_POINTS_BACK = regex.compile(r"(?i)\b(?:the|that|those) $")


class Ledger:
    def __init__(self, passages: Iterable[Passage], likeness: Likeness) -> None:
        """The passages come in the order in which they were said."""
        self.goals: list[Goal] = []
        self.doubtful: list[Amount] = []
        """Amounts that may be the user's own, and are not counted."""
        self._all: list[Mention] = []
        self._by_value = defaultdict[Decimal, list[Mention]](list)
        self._by_day = defaultdict[date, list[Mention]](list)
        mentions = Mentions(likeness)
        for passage in passages:
            found = list(mentions.of(passage))
            sure = [each for each in found if each.span.chance >= SURE or self._is_usual(each)]
            self.doubtful += [it.amount for it in found if it not in sure and it.label in OWN]
            self._enter(sure)
        # Money with no sign, from before any that had one, is in the first currency used.
        self.amounts = [
            each.model_copy(update={"unit": mentions.first_currency.get(each.speaker, "")})
            if each.kind != "did" and not each.unit
            else each
            for each in (mention.amount for mention in self._all if not mention.is_void)
        ]

    def _is_usual(self, new: Mention) -> bool:
        """From someone who often tells of such amounts, a doubtful one is most likely another."""
        is_typical = new.amount.category or new.amount.unit == "step"
        if new.label not in OWN or new.span.chance <= UNLIKELY or not is_typical:
            return False
        alike = (old for old in self._earlier(new) if _is_alike(old, new))
        same = (old for old in alike if old.amount.category == new.amount.category)
        sized = (old for old in same if _is_near(old, new, _USUAL_RANGE))
        return len(list(islice(sized, _HABIT))) == _HABIT

    def _enter(self, mentions: list[Mention]) -> None:
        wrong = [each for each in mentions if each.label == "wrong"]
        for new in mentions:
            if new.label in GOALS:
                self.goals.append(new.as_goal())
            elif new.label == "fix":
                self._correct(new, wrong.pop(0) if wrong else None)
            elif new.label != "wrong":
                self._count(new)
        for new in wrong:
            equal = (old for old in self._earlier(new) if old.amount.value == new.amount.value)
            if old := next((old for old in equal if _has_topic(old, new)), None):
                old.is_void = True

    def _count(self, new: Mention) -> None:
        equal = self._earlier(new, self._by_value[new.amount.value])
        if old := next((old for old in equal if _is_repeat(old, new)), None):
            _amend(old, new, repeats=old.amount.repeats + 1)
            return
        if _is_running_total(new):
            for old in self._earlier(new, self._by_day[new.amount.day]):
                old.is_void |= old.amount.value <= new.amount.value and _is_alike(old, new)
        for listed in (self._all, self._by_value[new.amount.value], self._by_day[new.amount.day]):
            listed.append(new)

    def _correct(self, new: Mention, wrong: Mention | None) -> None:
        if old := self._corrected_by(new, wrong):
            _amend(old, new, value=new.amount.value)
            self._by_value[new.amount.value].append(old)
        elif wrong and new.amount.category:  # Told and put right in one breath.
            self._count(new)
        else:
            self.doubtful.append(new.amount)

    def _corrected_by(self, new: Mention, wrong: Mention | None) -> Mention | None:
        earlier = [old for old in self._earlier(new) if new.amount.unit in ("", old.amount.unit)]
        if wrong:
            meant = [old for old in earlier if old.amount.value == wrong.amount.value]
            return next((old for old in meant if _has_topic(old, new)), next(iter(meant), None))
        if new.passage.dates(new.span):
            meant = [old for old in earlier if old.amount.day == new.amount.day]
        else:
            meant = [it for it in earlier if new.topic or it.passage.session == new.passage.session]
        just_said = (old for old in earlier[:1] if _gap(old, new) < _AT_ONCE)
        just_said = (old for old in just_said if old.passage.session == new.passage.session)
        fitting = chain((old for old in meant if _has_topic(old, new)), just_said)
        return next((old for old in fitting if _is_near(old, new, _SLIP_RANGE)), None)

    def _earlier(self, new: Mention, among: list[Mention] | None = None) -> Iterator[Mention]:
        """The speaker's amounts of other passages that this could refer to, the latest first."""
        for old in reversed(self._all if among is None else among):
            if _gap(old, new) > _REFERS_BACK:
                return
            if (
                not old.is_void
                and old.passage is not new.passage
                and old.passage.may_refer_to(new.passage)
            ):
                yield old


def _amend(old: Mention, by: Mention, **changes: object) -> None:
    sources = (*old.amount.sources, *by.amount.sources)
    old.amount = old.amount.model_copy(update={**changes, "sources": sources})


def _gap(old: Mention, new: Mention) -> timedelta:
    return new.passage.episode.last_confirmed - old.passage.episode.last_confirmed


def _is_near(one: Mention, other: Mention, factor: int) -> bool:
    smaller, larger = sorted((one.amount.value, other.amount.value))
    return larger < factor * smaller


def _has_topic(one: Mention, other: Mention) -> bool:
    if not (one.topic and other.topic) or one.topic & other.topic:
        return True
    return "/" in one.amount.category and one.amount.category == other.amount.category


def _is_alike(one: Mention, other: Mention) -> bool:
    is_same_measure = (one.amount.kind, one.amount.unit) == (other.amount.kind, other.amount.unit)
    return is_same_measure and _has_topic(one, other)


def _is_repeat(old: Mention, new: Mention) -> bool:
    if old.amount.value != new.amount.value or new.amount.unit not in ("", old.amount.unit):
        return False
    points_back = _POINTS_BACK.search(new.passage.text, 0, new.span.start)
    if new.label == "again" or (points_back and not new.passage.dates(new.span)):
        # A round sum comes up for many things.
        return _has_topic(old, new) or new.amount.value % 1 > 0 or new.amount.value >= _RARE
    if old.amount.day != new.amount.day or not _is_alike(old, new):
        return False
    if _ONE_MORE.search(new.sentence) or _is_other_time(old, new):
        return False
    # Equal prices are rare, but equal doses are the rule.
    is_dose = new.amount.kind == "did" and not new.passage.dates(new.span)
    return not is_dose or _gap(old, new) < _SAME_OCCASION


def _is_other_time(old: Mention, new: Mention) -> bool:
    """Whether they name different times of day, or the new a time after the old was told."""
    before, after = (set(_TIME_OF_DAY.findall(each.sentence.lower())) for each in (old, new))
    if before and after:
        return before != after
    told = old.passage.episode.last_confirmed
    return told.date() == new.amount.day and any(told.hour < _BEGINS.get(it, 0) for it in after)


def _is_running_total(new: Mention) -> bool:
    """A count of steps for a day is one unless it says otherwise, as counters show totals."""
    is_added = _ONE_MORE.search(new.sentence) or _TIME_OF_DAY.search(new.sentence)
    is_counter = new.amount.unit == "step" and new.passage.dates(new.span) and not is_added
    return new.label == "sofar" or bool(is_counter)
