"""What a question about totals is about, and which amounts and goals that covers."""

from dataclasses import dataclass

from lorewell.core.language.text import words
from lorewell.core.tracking import vocabulary
from lorewell.core.tracking.amounts import Ledger
from lorewell.core.tracking.matching import root, roots
from lorewell.core.tracking.passages import Passage
from lorewell.schemas.memory.tracking import Amount, Goal

_CLOSE_IN_MEANING = 0.6
_MAX_SUBJECTS = 4
_MONEY = roots("spend cost pay money expense budget earn income")


@dataclass(frozen=True)
class Subject:
    """With no name, it covers everything that is in its units."""

    name: str = ""
    category: str = ""
    topics: frozenset[str] = frozenset()
    units: frozenset[str] = frozenset()

    def covers(self, amount: Amount | Goal) -> bool:
        if self.units and amount.unit not in self.units:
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
        if "/" in self.category:
            return self.name
        return amount.category.rpartition("/")[2] or amount.topic.lower() or "other"


def subjects_of(question: Passage, ledger: Ledger) -> list[Subject]:
    """If nothing fits a topic that is named, all spending is told, by kind, to show as much."""
    rows: list[Amount | Goal] = [*ledger.amounts, *ledger.goals]
    asked, units = roots(question.text), _units(question.text, rows)
    topics = {row.topic for row in rows if row.topic and (not units or row.unit in units)}
    unit_words = {
        root(word) for word in words(question.text) if vocabulary.unit_or_noun(word) in units
    }
    named = [question.words(span) for span in question.spans("on", above=0)]
    found = [
        subject
        for name in named
        if roots(name) - unit_words - _MONEY
        for subject in _subjects(name, topics, units, ledger)
        if any(map(subject.covers, ledger.amounts))
    ]
    # The tagger may have missed the topic.
    guessed = (word for word in words(question.text) if root(word) in asked - unit_words - _MONEY)
    for word in guessed if not found else ():
        if vocabulary.categories_named(word) or any(root(word) in roots(it) for it in topics):
            found += _subjects(word, topics, units, ledger)
    money = frozenset(each.unit for each in ledger.amounts if each.kind != "did")
    if not (found or units or named) and (aims := {goal.topic: 0 for goal in ledger.goals}):
        is_on_goals = not asked.isdisjoint(roots("goal budget target limit"))
        found = [
            it
            for name in aims
            if name and is_on_goals
            for it in _subjects(name, topics, units, ledger)[:1]
        ]
    everything = Subject(units=units or (money if asked & _MONEY else frozenset()))
    return list(dict.fromkeys(found))[:_MAX_SUBJECTS] or [everything]


def _subjects(name: str, topics: set[str], units: frozenset[str], ledger: Ledger) -> list[Subject]:
    """ "Petrol" gives what was called petrol, and then all fuel."""
    sought = roots(name) - _MONEY
    same = {topic for topic in topics if sought <= roots(topic) or roots(topic) <= sought}
    if kinds := vocabulary.categories_named(name):
        kind = max(kinds, key=lambda each: "/" in each)
        # A breakfast that came with a coffee was not spent on coffee.
        elsewhere = {each.topic for each in ledger.amounts if "/" in each.category}
        return [Subject(name.lower(), kind, frozenset(same - elsewhere), units)]
    if others := sorted(topics - same):
        close = ledger.likeness(name, others) >= _CLOSE_IN_MEANING
        same |= {topic for topic, is_close in zip(others, close, strict=True) if is_close}
    own = Subject(name.lower(), "", frozenset(same), units)
    wider = [
        Subject(it.rpartition("/")[2], it, own.topics, units)
        for it in vocabulary.categories_in(name)[:1]
    ]
    adds = any(it.covers(each) and not own.covers(each) for it in wider for each in ledger.amounts)
    return [own, *wider] if adds else [own]


def _units(text: str, rows: list[Amount | Goal]) -> frozenset[str]:
    """Those of the user's units that the question names."""
    said = {
        unit
        for word in words(text)
        for unit in (vocabulary.unit_or_noun(word), vocabulary.currency(word))
    }
    return frozenset(row.unit for row in rows if row.unit and row.unit in said)
