"""Turns the amounts that were mentioned into rows: each counted once, and as last corrected."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import islice
from typing import Any, cast

import regex

from lorewell.core.language.text import words
from lorewell.core.tracking import vocabulary
from lorewell.core.tracking.matching import Likeness, roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.quantities import Quantity, quantity
from lorewell.core.tracking.tagger import AMOUNTS, EDITS, GOALS, SURE
from lorewell.schemas.memory.tracking import Amount, Goal, Per, Span

_REFERS_BACK = timedelta(days=60)
_SAME_OCCASION = timedelta(hours=2)
_CLOSE_IN_MEANING = 0.5
_OWN, _HABIT = ("spent", "earned", "did", "sofar"), 2
_ONE_MORE = regex.compile(r"(?i)\b(?:another|second|third|extra|additional|more|again(?![,:]))\b")
_TIME_OF_DAY = regex.compile(
    r"(?i)\b(?:morning|noon|afternoon|evening|night|\d\d?(?::\d\d)? ?[ap]m)"
)
_AIMS = regex.compile(
    r"(?i)goal|target|budget|aim|limit|cap\b|max|min|under|least|most|more than|want"
)
_AMENDS = regex.compile(
    r"(?i)sorry|actually|correction|meant|make (?:that|it)|typo|wrong|mistake|oops|wait|\bno\b|\bnot\b"
    r"|really|turn\w+ out|check|receipt|change|fix|update|should|scratch|\*"
)
_RECEIVES = regex.compile(
    r"(?i)refund|back|sold|sell|earn|made|paid me|reimburs|receiv|got|tips|won"
)
_PER: dict[Per, str] = {
    "day": r"day|daily|night|día|dia|tag|täglich|jour|giorno",
    "week": r"week|wk|semana|woche|wöchentlich|semaine|settimana",
    "month": r"month|\bmo\b|\bm[eê]s|monat|mois",
    "year": r"year|annu|\byr\b|año|\bano\b|jahr|\ban\b|anno",
}


@dataclass(eq=False)
class _Row:
    amount: Amount
    passage: Passage
    span: Span
    topic: frozenset[str]

    @property
    def sentence(self) -> str:
        return self.passage.sentence(self.span)


@dataclass
class Ledger:
    """Reads passages in the order in which they were said."""

    likeness: Likeness
    goals: list[Goal] = field(default_factory=list)
    doubtful: list[Amount] = field(default_factory=list)
    """Amounts that may be the user's own, and are not counted."""
    _rows: list[_Row] = field(default_factory=list)
    _first_currency: dict[str | None, str] = field(default_factory=dict)
    _currency: dict[str | None, str] = field(default_factory=dict)

    @property
    def amounts(self) -> list[Amount]:
        """A sum of money with no sign, said before any that had one, is in the first that did."""
        return [
            each.model_copy(update={"unit": self._first_currency.get(each.speaker, "")})
            if each.kind != "did" and not each.unit
            else each
            for each in (row.amount for row in self._rows)
        ]

    def read(self, passages: Iterable[Passage]) -> "Ledger":
        for passage in passages:
            rows = list(self._rows_of(passage))
            sure = [row for row in rows if row.span.chance >= SURE or self._is_usual(row)]
            self.doubtful += [
                row.amount for row in rows if row not in sure and row.span.label in _OWN
            ]
            self._enter(sure)
        return self

    def _is_usual(self, row: _Row) -> bool:
        """From someone who often tells of such amounts, a doubtful one is most likely another."""
        known = row.amount.category or row.amount.kind == "did"
        alike = (
            old
            for old in self._earlier(row)
            if _is_alike(old, row) and old.amount.category == row.amount.category
        )
        return bool(
            row.span.label in _OWN and known and next(islice(alike, _HABIT - 1, None), None)
        )

    def _enter(self, rows: list[_Row]) -> None:
        wrong = [row for row in rows if row.span.label == "wrong"]
        for row in rows:
            if row.span.label in GOALS:
                self.goals.append(_goal(row))
            elif row.span.label == "fix":
                self._correct(row, wrong.pop(0) if wrong else None)
            elif row.span.label != "wrong":
                self._count(row)
        for row in wrong:
            if old := next((it for it in self._earlier(row) if _is_equal(it, row)), None):
                self._rows.remove(old)

    def _count(self, row: _Row) -> None:
        same = [old for old in self._earlier(row) if _is_alike(old, row)]
        if old := next((old for old in same if _is_repeat(old, row)), None):
            old.amount = old.amount.model_copy(update={"repeats": old.amount.repeats + 1})
            return
        for old in same:
            if _includes(row, old):
                self._rows.remove(old)
        self._rows.append(row)

    def _correct(self, row: _Row, wrong: _Row | None) -> None:
        earlier = [old for old in self._earlier(row) if row.amount.unit in ("", old.amount.unit)]
        if wrong:
            meant = [old for old in earlier if old.amount.value == wrong.amount.value]
        elif row.passage.dates(row.span):
            meant = [old for old in earlier if old.amount.day == row.amount.day]
        else:
            meant = [o for o in earlier if row.topic or o.passage.session == row.passage.session]
        fitting = [old for old in meant if _has_topic(old, row)] or (meant if wrong else [])
        if fitting:
            fitting[0].amount = fitting[0].amount.model_copy(update={"value": row.amount.value})
        elif wrong and row.amount.unit:
            self._count(row)
        else:
            self.doubtful.append(row.amount)

    def _earlier(self, row: _Row) -> Iterator[_Row]:
        """The speaker's rows of other passages that this one could refer to, the latest first."""
        for old in reversed(self._rows):
            if row.passage.day - old.passage.day > _REFERS_BACK:
                return
            if old.amount.speaker == row.amount.speaker and old.passage is not row.passage:
                yield old

    def _rows_of(self, passage: Passage) -> Iterator[_Row]:
        if passage.spans("part") and passage.spans(*EDITS, "fix", above=0):
            return  # The figures are a document's.
        spans = passage.joined(passage.spans(*AMOUNTS, above=0))
        topics = passage.joined(passage.spans("on") or passage.spans("on", above=0))
        in_turn = dict(zip(spans, topics, strict=True)) if len(spans) == len(topics) else {}
        if len(spans) == 1 and topics:
            in_turn = {spans[0]: max(topics, key=lambda each: each.chance)}
        for tagged in spans:
            topic = passage.words(in_turn.get(tagged) or passage.nearest(tagged, topics))
            span = _vetted(passage, tagged, topic)
            found, day = self._quantity(passage, span), _day(passage, span)
            if not (found and found.value and day) or _is_rate(passage, span):
                continue
            topic = "" if found.unit == "step" else topic  # A day's steps are one count.
            is_money = span.label in ("spent", "earned") or vocabulary.is_currency(found.unit)
            around = passage.text if len(spans) == 1 else ""
            amount = Amount(
                kind="earned" if span.label == "earned" else "spent" if is_money else "did",
                value=found.value,
                unit=found.unit,
                topic=topic,
                category=self._category(topic, around) if is_money else "",
                day=day,
                speaker=passage.episode.speaker,
                event_id=passage.event_id,
                memory_id=passage.episode.id,
            )
            yield _Row(amount, passage, span, roots(topic) - roots(found.unit))

    def _quantity(self, passage: Passage, span: Span) -> Quantity | None:
        """A bare number has the unit that its turn names, or the currency that was last used."""
        is_money, speaker = span.label in ("spent", "earned"), passage.episode.speaker
        found = quantity(passage.text, span.start, span.end, is_money=is_money)
        if found is None or found.unit:
            if found and vocabulary.is_currency(found.unit) and span.chance >= SURE:
                self._currency[speaker] = found.unit
                self._first_currency.setdefault(speaker, found.unit)
            return found
        named = (vocabulary.unit(word) for word in words(passage.text) if len(word) > 3)
        if not is_money and (unit := next(filter(None, named), None)):
            return found._replace(unit=unit)
        price = quantity(passage.text, span.start, span.end, is_money=True) or found
        may_be_price = span.label != "did" or price.value % 1
        if is_money or (may_be_price and vocabulary.categories_in(passage.text)):
            return price._replace(unit=self._currency.get(speaker, ""))
        return found

    def _category(self, topic: str, around: str) -> str:
        """A meal that the turn names goes before the dish: a pizza for lunch is lunch."""
        found = [*vocabulary.categories_named(topic), *vocabulary.categories_in(topic)]
        own = max(found, key=lambda it: "/" in it, default="")
        if "/" in own and (vocabulary.categories_named(topic) or own == "food/coffee"):
            return own
        group = own.partition("/")[0]
        near = [*vocabulary.categories_named(around), *vocabulary.categories_in(around)]
        fitting = (it for it in near if "/" in it and it.startswith(group))
        return next(fitting, own or self._category_by_meaning(topic))

    def _category_by_meaning(self, topic: str) -> str:
        if not topic:
            return ""
        examples = vocabulary.category_examples()
        scores = self.likeness(topic, list(examples))
        closest = list(examples.values())[scores.argmax()]
        return closest.partition("/")[0] if scores.max() >= _CLOSE_IN_MEANING else ""


def _vetted(passage: Passage, span: Span, topic: str) -> Span:
    """Spending and doing are by far the commonest, so a rarer label needs a second sign."""
    if span.label == "spent" and passage.words(span).isdigit() and not passage.spans("on"):
        return span.model_copy(update={"chance": min(span.chance, SURE / 2)})
    if span.label in GOALS:
        has_sign = passage.spans("per", above=0) or _AIMS.search(passage.text)
    elif span.label == "fix":
        has_sign = passage.spans("wrong", above=0) or _AMENDS.search(passage.text)
    elif span.label == "earned":
        has_sign = not vocabulary.categories_in(topic) or _RECEIVES.search(passage.text)
    else:
        return span
    found = quantity(passage.text, span.start, span.end, is_money=False)
    is_money = span.label == "earned" or (found and vocabulary.is_currency(found.unit))
    plain = span.model_copy(update={"label": "spent" if is_money else "did"})
    return span if has_sign or not passage.text.isascii() else plain


def _is_rate(passage: Passage, span: Span) -> bool:
    """So much a week is a habit or a goal, and no amount of one day."""
    per = (each for each in passage.spans("per", above=0) if 0 <= each.start - span.end <= 1)
    return span.label in _OWN and any(per)


def _day(passage: Passage, span: Span) -> date | None:
    """None for a day that has not come. Of a week or a month that is over, its first day."""
    if span.label in GOALS:
        return passage.day
    named = passage.dates(span)
    begun = [period for period in named if period.first <= passage.day]
    if named and not begun and span.label == "did":
        return None
    earlier = [it for it in passage.dates_before(span)[:1] if it.first == it.last < passage.day]
    period = next(iter(begun or earlier), None)
    return period.first if period and period.last < passage.day else passage.day


def _goal(row: _Row) -> Goal:
    said = (
        row.passage.words(row.passage.nearest(row.span, row.passage.spans("per", above=0)))
        or row.sentence
    )
    per = next((per for per, cue in _PER.items() if regex.search(cue, said, regex.I)), None)
    shared = row.amount.model_dump(exclude={"kind", "repeats"})
    return Goal(**shared, bound=cast(Any, row.span.label), per=per)


def _has_topic(one: _Row, other: _Row) -> bool:
    if not (one.topic and other.topic) or one.topic & other.topic:
        return True
    return "/" in one.amount.category and one.amount.category == other.amount.category


def _is_alike(one: _Row, other: _Row) -> bool:
    measures = [(row.amount.kind, row.amount.unit) for row in (one, other)]
    return measures[0] == measures[1] and _has_topic(one, other)


def _is_equal(old: _Row, new: _Row) -> bool:
    return old.amount.value == new.amount.value and _has_topic(old, new)


def _is_repeat(old: _Row, new: _Row) -> bool:
    if old.amount.value != new.amount.value:
        return False
    if new.span.label == "again" or old.amount.day != new.amount.day:
        return new.span.label == "again"
    times = [set(_TIME_OF_DAY.findall(row.sentence.lower())) for row in (old, new)]
    if _ONE_MORE.search(new.sentence) or (all(times) and times[0] != times[1]):
        return False
    # Equal prices are rare, but equal doses are the rule.
    gap = new.passage.episode.last_confirmed - old.passage.episode.last_confirmed
    return new.amount.kind != "did" or gap < _SAME_OCCASION or bool(new.passage.dates(new.span))


def _includes(new: _Row, old: _Row) -> bool:
    """Whether the new amount is the day's running total, which holds the old one."""
    if old.amount.day != new.amount.day or old.amount.value > new.amount.value:
        return False
    if new.span.label == "sofar":
        return True
    is_day_total = new.amount.kind == "did" and new.passage.dates(new.span)
    is_added = _ONE_MORE.search(new.sentence) or _TIME_OF_DAY.search(new.sentence)
    return bool(is_day_total and not is_added)
