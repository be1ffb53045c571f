"""What a question about totals is about, and which amounts and goals that covers."""

from dataclasses import dataclass, replace
from functools import cached_property

import regex

from lorewell.core.language.text import STOP_WORDS, words
from lorewell.core.tracking import vocabulary
from lorewell.core.tracking.amounts import Ledger
from lorewell.core.tracking.matching import Likeness, root, roots
from lorewell.core.tracking.passages import Passage
from lorewell.schemas.memory.tracking import Amount, Goal

_CLOSE_IN_MEANING = 0.6
_MAX_SUBJECTS = 4
_SPENDING = roots("spend spent cost expense outlay budget overspend")
_EARNING = roots("earn earnings income revenue receive")
_MONEY = _SPENDING | _EARNING | roots("pay money")
_IN_ALL = roots("total altogether far came")
_ANOTHERS = regex.compile(
    r"(?i)\b(?:did|has|does) (?:my \w+|he|she|they) (?:spen|pa[iy]|earn|walk)"
)
_EXCEPT = regex.compile(r"(?i)\b(?:except|apart from|other than|excluding|not counting)\b")
_GOALS = roots("goal budget target limit")


@dataclass(frozen=True)
class Subject:
    """With no name, it covers everything that is of its kinds and in its units."""

    kinds: frozenset[str]
    units: frozenset[str]
    """Empty for any."""
    name: str = ""
    category: str = ""
    topics: frozenset[str] = frozenset()

    def covers(self, amount: Amount) -> bool:
        if amount.kind not in self.kinds or (self.units and amount.unit not in self.units):
            return False
        in_category = self.category and f"{amount.category}/".startswith(f"{self.category}/")
        return bool(not self.name or in_category or amount.topic in self.topics)

    def is_aim_of(self, goal: Goal) -> bool:
        """A budget for lunch is not one for all food."""
        if self.units and goal.unit not in ("", *self.units):
            return False
        if self.category:
            return goal.category == self.category
        return goal.topic in self.topics if self.name else not roots(goal.topic) - _MONEY

    def part_of(self, amount: Amount) -> str:
        """Under what an amount is listed, where the total is broken down."""
        if "/" in self.category or (self.name and not self.category):
            return self.name
        return amount.category.rpartition("/")[2] or amount.topic.lower() or "other"


class Subjects:
    def __init__(self, question: Passage, ledger: Ledger, likeness: Likeness) -> None:
        self._question, self._ledger, self._likeness = question, ledger, likeness
        self._rows: list[Amount | Goal] = [*ledger.amounts, *ledger.goals]
        self._asked = roots(question.text)

    def asked(self) -> list[Subject]:
        """If none of its topics is known, everything is told by kind, which shows as much."""
        question = self._question
        if _ANOTHERS.search(question.text):
            return []
        if _EXCEPT.search(question.text):
            return [self._whole]
        tagged = [question.words(span) for span in question.spans("on", above=0)]
        known = [word for word in words(question.text) if self._is_known(word)]
        aims = [goal.topic for goal in self._ledger.goals if self._asked & _GOALS]
        for names in (tagged, known, [] if tagged or self._whole.units else aims):
            found = [each for name in dict.fromkeys(names) for each in self._named(name)]
            if found := [it for it in found if any(map(it.covers, self._ledger.amounts))]:
                return list(dict.fromkeys(found))[:_MAX_SUBJECTS]
        is_on_amounts = self._whole.units or self._asked & (_MONEY | _GOALS | _IN_ALL)
        return [self._whole] if is_on_amounts else []

    @cached_property
    def _whole(self) -> Subject:
        said = words(self._question.text)
        named = {*map(vocabulary.unit_or_noun, said), *map(vocabulary.currency, said)}
        units = frozenset(row.unit for row in self._rows if row.unit and row.unit in named)
        kinds = {
            kind
            for kind, cues in (("spent", _SPENDING), ("earned", _EARNING))
            if cues & self._asked
        }
        # Hours are spent too.
        is_money = all(map(vocabulary.is_currency, units))
        return Subject(frozenset((is_money and kinds) or ("spent", "earned", "did")), units)

    @cached_property
    def _topics(self) -> set[str]:
        return {row.topic for row in self._rows if row.topic}

    def _is_known(self, word: str) -> bool:
        """For a topic that the tagger missed."""
        if word in STOP_WORDS:
            return False
        is_listed = vocabulary.categories_named(word)
        return bool(is_listed) or any(root(word) in roots(topic) for topic in self._topics)

    def _named(self, name: str) -> list[Subject]:
        """Asked of petrol, it gives what was called petrol, and then all fuel."""
        own = [
            word for word in words(name) if vocabulary.unit_or_noun(word) not in self._whole.units
        ]
        if not (sought := roots(" ".join(own)) - _MONEY):
            return []
        same = {
            it for it in self._topics if roots(it) and (sought <= roots(it) or roots(it) <= sought)
        }
        subject = replace(self._whole, name=name.lower())
        amounts = self._ledger.amounts
        if kinds := vocabulary.categories_named(name):
            # A breakfast that came with a coffee was not spent on coffee.
            same -= {each.topic for each in amounts if "/" in each.category}
            kind = max(kinds, key=lambda each: "/" in each)
            return [replace(subject, name=_last(kind), category=kind, topics=frozenset(same))]
        if others := sorted(self._topics - same):
            close = self._likeness(name, others) >= _CLOSE_IN_MEANING
            same |= {topic for topic, is_close in zip(others, close, strict=True) if is_close}
        subject = replace(subject, topics=frozenset(same))
        wider = [
            replace(subject, name=_last(kind), category=kind)
            for kind in vocabulary.categories_in(name)[:1]
        ]
        # "17 km today" may be a run, so the whole of that unit comes with it.
        units = {each.unit for each in amounts if each.kind == "did" and subject.covers(each)}
        if units:
            wider.append(Subject(frozenset({"did"}), frozenset(units)))
        rest = [each for each in amounts if not subject.covers(each)]
        return [subject, *(it for it in wider if any(map(it.covers, rest)))]


def _last(category: str) -> str:
    return category.rpartition("/")[2]
