"""The people, places and things that facts name, and a short walk from one to the next."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from lorewell.core.text import terms
from lorewell.schemas.memory import Fact
from lorewell.schemas.ports import Mask

MAX_HOPS = 3
_MOST_FACTS = 12
"""An entity in more facts than this is a hub, which leads everywhere and so tells nothing."""
_MOST_REACHED = 24


class Reached(NamedTuple):
    weight: float
    path: tuple[str, ...]


class Graph:
    """An entity is a term: "marta", "fernway", or "sister" in "Ana's sister".

    An alias is one more link: "my sister Marta" joins "sister" and "marta".
    """

    def __init__(self, user_id: str) -> None:
        self._user_id = user_id
        self._entities_in: dict[int, tuple[str, ...]] = {}
        self._facts_of: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, row: int, fact: Fact) -> None:
        subject = "" if fact.subject == self._user_id else fact.subject.rpartition("'s ")[2]
        named = fact.object if fact.object[:1].isupper() else ""
        role = fact.predicate[4:] if named and fact.predicate.startswith("has_") else ""
        entities = tuple(
            dict.fromkeys((*name_terms(subject), *name_terms(named), *name_terms(role)))
        )
        self._entities_in[row] = entities
        for entity in entities:
            self._facts_of[entity].append(row)

    def walk(self, named: Iterable[str], facts: Iterable[int], live: Mask) -> dict[str, Reached]:
        """What lies a few live facts away from the named entities, or within the given facts."""
        known = {term: Reached(1, (term,)) for term in named}
        reached: dict[str, Reached] = {}
        frontier = [(row, Reached(1, ())) for row in facts if row in self._entities_in]
        frontier += self._leaving(known, live)
        for _ in range(MAX_HOPS):
            new: dict[str, Reached] = {}
            for row, (weight, path) in sorted(frontier, key=lambda step: -step[1].weight):
                for entity in self._entities_in[row]:
                    if entity not in known and self._facts(entity, live):
                        new.setdefault(entity, Reached(weight, (*path, entity)))
            known |= new
            reached |= new
            frontier = self._leaving(new, live)
        return dict(sorted(reached.items(), key=lambda it: (-it[1].weight, it[0]))[:_MOST_REACHED])

    def _leaving(self, entities: dict[str, Reached], live: Mask) -> list[tuple[int, Reached]]:
        return [
            (row, Reached(weight * 0.8, path))
            for entity, (weight, path) in sorted(entities.items())
            for row in self._facts(entity, live)
        ]

    def _facts(self, entity: str, live: Mask) -> list[int]:
        rows = self._facts_of.get(entity, [])
        held = [row for row in rows if live[row]] if len(rows) <= 10 * _MOST_FACTS else []
        return held if len(held) <= _MOST_FACTS else []


@lru_cache(maxsize=4_096)
def name_terms(phrase: str) -> list[str]:
    return terms(phrase)[:3]
