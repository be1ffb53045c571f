"""Reads each amount that a passage mentions: its value and unit, its topic and its day."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal, cast

import regex

from lorewell.core.language.lexicon import classes, is_known, kinds, lemma
from lorewell.core.language.text import STOP_WORDS, words
from lorewell.core.tracking import vocabulary
from lorewell.core.tracking.matching import Likeness, roots
from lorewell.core.tracking.passages import SPEAKER, Passage
from lorewell.core.tracking.quantities import Quantity, quantity
from lorewell.core.tracking.tagger import AMOUNTS, EDITS, GOALS, SURE
from lorewell.schemas.memory.memories import Period
from lorewell.schemas.memory.tracking import Amount, Goal, Per, Span

OWN = ("spent", "earned", "did", "sofar")
"""The labels of an amount that is told for the first time."""

UNLIKELY = 0.1
"""The chance of an amount that its words speak against."""

_CLOSE_IN_MEANING = 0.6
_CLAUSE_END = regex.compile(r"[.!?;,] |\n| but | and | so ")
_UNREAL = regex.compile(
    r"(?i)\b(?:(?:nearly|almost) (?:got|bought|spent|paid|ordered)"
    r"|(?:going|supposed|meant|planning) to"
    r"|would|if i|quoted|invoiced|owe|saved|(?:didn't|did not|never|won't) (?:spend|pay|buy)"
    r"|(?:will|i'll|we'll) \w+)\b"
)
_FOR_THEMSELVES = regex.compile(r"(?i)\b(?:for|on) (?:his|her)\b")
_DOES = frozenset({"paid", "spent", "bought", "got", "walked", "ran", "did", "took", "worked"})
_AIMS = regex.compile(
    r"(?i)goal|target|budget|aim|limit|cap\b|max|min|under|least|most|more than|want"
)
_AMENDS = regex.compile(
    r"(?i)sorry|actually|correction|meant|make (?:that|it)|typo|wrong|mistake|oops|wait|\bnot?\b"
    r"|really|turn\w+ out|check|receipt|change|fix|update|should|scratch|says|use that|\*"
    r"|revis|revert|adjust|call (?:it|the)"
)
_TAKES_BACK = regex.compile(
    r"(?i)ignore|forget|remove|delete|scratch|scrap|count|never|n't|cancel|off"
)
_RECEIVES = regex.compile(
    r"(?i)refund|back|sold|sell|earn|made|paid (?:me|us)|reimburs|receiv|got|tips|won"
)
_PAID_BACK = regex.compile(r"(?i) (?:refund|back\b(?! from| home| to))")
_EACH = regex.compile(r"(?i) ?(?:each|apiece)\b")
_COUNT = regex.compile(r"(?i)\b(?:[2-9]|1[0-2]|two|three|four|five|six)\b(?![.,:][0-9])")
_TIMES = regex.compile(r"(?i)\b(?:twice|([2-9]|three|four|five) times)\b(?! an? | per | daily)")
_ABOUT_A_TIME = regex.compile(r"(?i)\b(?:for|from)\b")
_PER: dict[Per, str] = {
    "day": r"day|daily|night|día|dia|tag|täglich|jour|giorno",
    "week": r"week|wk|semana|woche|wöchentlich|semaine|settimana",
    "month": r"month|\bmo\b|\bm[eê]s|monat|mois",
    "year": r"year|annu|\byr\b|año|\bano\b|jahr|anno",
}


@dataclass(eq=False)
class Mention:
    amount: Amount
    passage: Passage
    span: Span
    topic: frozenset[str]
    """The roots of its topic."""
    is_void: bool = False
    """It was taken back, or is part of a later running total."""

    @property
    def label(self) -> str:
        return self.span.label

    @property
    def sentence(self) -> str:
        return self.passage.sentence(self.span)

    def as_goal(self) -> Goal:
        period = self.passage.nearest(self.span, self.passage.spans("per", above=0))
        said = self.passage.words(period) or self.sentence
        per = next((per for per, cue in _PER.items() if regex.search(cue, said, regex.I)), None)
        bound = cast(Literal["most", "least"], self.label)
        return Goal(**self.amount.model_dump(exclude={"kind", "repeats"}), bound=bound, per=per)


@dataclass
class Mentions:
    """Give it passages in the order said, since a bare number takes the unit that was last used."""

    likeness: Likeness
    first_currency: dict[str | None, str] = field(default_factory=dict)
    """By speaker."""
    _last_unit: dict[tuple[str | None, bool], str] = field(default_factory=dict)
    """By speaker, and by whether it is money."""

    def of(self, passage: Passage) -> Iterator[Mention]:
        if passage.spans("part", above=0) and passage.spans(*EDITS, "fix", above=0):
            return  # The figures are a document's.
        spans = passage.joined(passage.spans(*AMOUNTS, above=0))
        for tagged, topic in zip(spans, _topics(passage, spans), strict=True):
            span = _vetted(passage, tagged, topic)
            found, day = self._quantity(passage, span), _day(passage, span)
            if not (found and found.value and day) or _is_rate(passage, span):
                continue
            is_money = span.label in ("spent", "earned") or vocabulary.is_currency(found.unit)
            # A day's steps are one count, however they were taken.
            own = "" if found.unit == "step" else topic
            around = passage.text if len(spans) == 1 else ""
            amount = Amount(
                kind="earned" if span.label == "earned" else "spent" if is_money else "did",
                value=found.value * _times(passage, span),
                unit=found.unit,
                topic=own,
                category=self._category(own, around) if is_money else "",
                day=day,
                speaker=passage.episode.speaker,
                project=passage.episode.project,
                sources=(passage.event_id,),
                memory_id=passage.episode.id,
            )
            yield Mention(amount, passage, span, roots(own) - roots(found.unit))

    def _quantity(self, passage: Passage, span: Span) -> Quantity | None:
        is_money, speaker = span.label in ("spent", "earned"), passage.episode.speaker
        if not (found := quantity(passage.text, span.start, span.end, is_money=is_money)):
            return None
        found = found if found.unit else self._with_unit(found, passage, span)
        if found.unit and span.chance >= SURE:
            is_currency = vocabulary.is_currency(found.unit)
            self._last_unit[speaker, is_currency] = found.unit
            if is_currency:
                self.first_currency.setdefault(speaker, found.unit)
        return found

    def _with_unit(self, bare: Quantity, passage: Passage, span: Span) -> Quantity:
        """The unit that its turn names, or else the one that was last used."""
        is_money, speaker = span.label in ("spent", "earned"), passage.episode.speaker
        named = (vocabulary.unit(word) for word in words(passage.text) if len(word) > 3)
        unit = "" if is_money else next(filter(None, named), "")
        price = quantity(passage.text, span.start, span.end, is_money=True) or bare
        may_be_price = span.label != "did" or price.value % 1
        if is_money or (not unit and may_be_price and vocabulary.categories_in(passage.text)):
            return price._replace(unit=self._last_unit.get((speaker, True), ""))
        unit = unit or (self._last_unit.get((speaker, False), "") if span.label in OWN else "")
        if passage.words(span).lower().endswith("k") and unit in ("", "km", "mile"):
            return Quantity(bare.value / 1000, "km")
        return bare._replace(unit=unit)

    def _category(self, topic: str, around: str) -> str:
        """A meal that the turn names goes before the dish: a pizza for lunch is lunch."""
        if _is_a_thing(topic):
            return ""
        named = vocabulary.categories_named(topic)
        own = max([*named, *vocabulary.categories_in(topic)], key=lambda it: "/" in it, default="")
        if "/" in own and (own in named or own == "food/coffee"):
            return own
        group = own.partition("/")[0] or self._group_by_meaning(topic)
        near = [*vocabulary.categories_named(around), *vocabulary.categories_in(around)]
        return next((it for it in near if "/" in it and it.startswith(group)), own or group)

    def _group_by_meaning(self, topic: str) -> str:
        if not topic:
            return ""
        examples = vocabulary.category_examples()
        scores = self.likeness(topic, list(examples))
        closest = list(examples.values())[scores.argmax()]
        return closest.partition("/")[0] if scores.max() >= _CLOSE_IN_MEANING else ""


def _topics(passage: Passage, amounts: list[Span]) -> list[str]:
    """A topic of another sentence is taken only by a turn's single amount."""
    topics = passage.joined(passage.spans("on") or passage.spans("on", above=0))
    if len(amounts) == 1:
        return [passage.words(max(topics, key=lambda each: each.chance, default=None))]
    if len(amounts) == len(topics):
        return [passage.words(each) for each in topics]
    beside = ([it for it in topics if passage.sentence(it) == passage.sentence(s)] for s in amounts)
    return [passage.words(passage.nearest(*each)) for each in zip(amounts, beside, strict=True)]


def _vetted(passage: Passage, span: Span, topic: str) -> Span:
    """Spending and doing are by far the commonest, so a rarer label needs a second sign."""
    text = passage.text
    is_bare = span.label == "spent" and passage.words(span).isdigit() and not passage.spans("on")
    if is_bare or (span.label in (*OWN, "fix") and _is_not_done(passage, span)):
        return span.model_copy(update={"chance": UNLIKELY})
    measure = quantity(text, span.start, span.end, is_money=False)
    if span.label == "spent" and measure and measure.unit in ("hour", "minute", "km", "step"):
        return span.model_copy(update={"label": "did"})
    if span.label == "spent" and _PAID_BACK.match(text, span.end):
        return span.model_copy(update={"label": "earned"})
    if span.label == "wrong" and not passage.spans("fix", above=0) and not _TAKES_BACK.search(text):
        span = span.model_copy(update={"label": "fix"})
    corrected = passage.spans("wrong", above=0) and passage.spans("fix", above=0)
    has_sign = {
        **dict.fromkeys(GOALS, passage.spans("per", above=0) or _AIMS.search(text)),
        "fix": corrected or _AMENDS.search(text),
        "earned": not vocabulary.categories_in(topic) or _RECEIVES.search(text),
    }
    if has_sign.get(span.label, True) or not _is_english(text):
        return span
    is_money = span.label == "earned" or (measure and vocabulary.is_currency(measure.unit))
    return span.model_copy(update={"label": "spent" if is_money else "did"})


def _is_a_thing(topic: str) -> bool:
    """A coffee table is not coffee, nor a teapot food."""
    head = lemma((words(topic) or [""])[-1], "n")
    return (
        "artifact" in kinds(head)
        and kinds(head) <= {"artifact", "group"}
        and not vocabulary.categories_in(head)
    )


def _times(passage: Passage, span: Span) -> Decimal:
    """Of "3 coffees at $4 each" and "500 mg twice"."""
    said = None
    if _EACH.match(passage.text, span.end):
        said = _COUNT.search(_CLAUSE_END.split(passage.text[: span.start])[-1])
    elif span.label == "did":
        said = _TIMES.search(_CLAUSE_END.split(passage.text[span.end :])[0])
    count = said and quantity(said[0], 0, len(said[0]), is_money=False)
    return count.value if count else Decimal(1)


def _is_not_done(passage: Passage, span: Span) -> bool:
    """Whether its clause tells of what someone else did, or of what did not happen."""
    clause = _CLAUSE_END.split(passage.text[: span.start])[-1]
    said = words(clause)
    if _UNREAL.search(clause):
        return True
    if not SPEAKER.isdisjoint(words(passage.sentence(span))):
        return False
    doer = next((said[at - 1] for at, word in enumerate(said) if at and word in _DOES), "")
    if span.label == "earned" and not _FOR_THEMSELVES.search(passage.sentence(span)):
        return False  # "The client paid" is the user's income.
    is_name = doer.isalpha() and len(said) <= 3 and not is_known(doer) and doer not in STOP_WORDS
    return (
        is_name
        or doer in ("he", "she", "they")
        or bool(classes(doer) & {"given_name", "relative", "household"})
    )


def _is_english(text: str) -> bool:
    return all(word.isascii() for word in words(text))


def _is_rate(passage: Passage, span: Span) -> bool:
    """So much a week is a habit or a goal, and no amount of one day."""
    per = (each for each in passage.spans("per", above=0) if 0 <= each.start - span.end <= 1)
    return span.label in OWN and any(per)


def _is_subject(passage: Passage, span: Span, period: Period) -> bool:
    """In "$60 for the bill from February", the month is the bill's, and not when it was paid."""
    between = passage.text[span.end : passage.text.find(period.phrase, span.end) + 1 or span.end]
    is_named_month = (period.last - period.first).days > 7 and "last" not in period.phrase.lower()
    return is_named_month and span.label == "spent" and bool(_ABOUT_A_TIME.search(between))


def _day(passage: Passage, span: Span) -> date | None:
    """None for a day that has not come. Of a week or a month that is over, its first day."""
    if span.label in GOALS:
        return passage.day
    named = passage.dates(span)
    begun = [it for it in named if it.first <= passage.day and not _is_subject(passage, span, it)]
    if named and span.label in ("did", "sofar") and all(it.first > passage.day for it in named):
        return None
    earlier = [it for it in passage.dates_before(span)[:1] if it.first == it.last < passage.day]
    period = next(iter(begun or earlier), None)
    return period.first if period and period.last < passage.day else passage.day
