"""Chooses the spans to keep within a budget, greedily by their worth per token.

Spans form trees: a tail needs its core, a core needs its speaker's label, and a tool's result needs
its call. A span with more worth per token than the one it needs is bundled with that one in an
`Offer`, so one ranking serves every budget.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lorewell.context.compression.extracts import Key, label, stub
from lorewell.context.compression.extras import prose_in
from lorewell.context.scoring.spans import CORE
from lorewell.context.scoring.worth import by_age
from lorewell.core.language.lexicon import lemma
from lorewell.core.language.text import terms, words
from lorewell.schemas.recall.context import ContextClause, ContextTurn

# Turns of one speaker that end up side by side share a label.
_LABEL_SHARE = 0.7
# A clause that holds all of the query gains this many times its worth. The base is added to the
# worth first, so that a clause worth almost nothing can gain too.
_QUERY_GAIN = 10.0
_QUERY_BASE = 0.1
_LEAST_COST = 0.25


class Offer(NamedTuple):
    keys: list[Key]
    needs: Key | None
    worth: float
    cost: float
    parts: Sequence["Offer"] = ()
    """The offers that were bundled into this one, each after the one it needs."""

    @property
    def value(self) -> float:
        return self.worth / max(self.cost, _LEAST_COST)


def rank(
    turns: Sequence[ContextTurn], now: int, query: str | None, count_tokens: Callable[[str], int]
) -> list[Offer]:
    """Offers for the scored turns, by worth per token. Each comes after the one it needs."""
    # Some counters add a start token to every text, which a span inside a text does not cost.
    base = count_tokens("")

    def cost(text: str) -> float:
        return max(count_tokens(text) - base, 0)

    relevance = _relevance(turns, query or "")
    exchanges = defaultdict(list)
    for turn in turns:
        exchanges[turn.exchange].append(turn)
    offers = []
    for exchange, members in exchanges.items():
        root = (exchange, -1, CORE)
        frame = sum(_LABEL_SHARE * cost(label(it)) + cost(stub(it).text) + base for it in members)
        frame += sum(cost(text) for it in members for text in prose_in(it.extras))
        inside = [
            offer
            for turn in members
            for offer in _of_turn(turn, root, by_age(now - turn.position), relevance, cost)
        ]
        offers += _nest(Offer([root], None, 0.0, frame), inside)
    return _best_first(offers)


def allocate(offers: Iterable[Offer], room: float) -> set[Key]:
    """The keys of the spans that are kept within `room` tokens."""
    kept: set[Key] = set()
    for offer in offers:
        before = len(kept)
        spent = _keep(offer, room, kept)
        if offer.needs is None and len(kept) == before + 1 and offer.parts:
            kept.remove(offer.keys[0])  # A label with nothing after it.
        else:
            room -= spent
    return kept


def _keep(offer: Offer, room: float, kept: set[Key]) -> float:
    """Keeps an offer or, if it is too large, those of its parts that fit. Returns the cost."""
    if offer.needs is not None and offer.needs not in kept:
        return 0
    if offer.cost <= room:
        kept.update(offer.keys)
        return offer.cost
    spent = 0.0
    for part in offer.parts:
        spent += _keep(part, room - spent, kept)
    return spent


def _of_turn(
    turn: ContextTurn,
    root: Key,
    factor: float,
    relevance: dict[Key, float],
    cost: Callable[[str], float],
) -> list[Offer]:
    dependents: dict[Key, list[Offer]] = defaultdict(list)
    for clause in reversed(turn.clauses or ()):
        above = root if clause.under is None else (turn.position, clause.under, CORE)
        for number, span in reversed(list(enumerate(clause.spans))):
            key = (turn.position, clause.place, number)
            needs = above if number == CORE else (turn.position, clause.place, span.needs)
            worth = factor * span.worth
            worth += relevance.get(key, 0) * (worth + _QUERY_BASE)
            offer = Offer([key], needs, worth, max(cost(_text(clause, number)), _LEAST_COST))
            dependents[needs] += _nest(offer, dependents.pop(key, []))
    return dependents[root]


def _nest(parent: Offer, dependents: list[Offer]) -> list[Offer]:
    ranked = _best_first(dependents)
    keys, worth, cost, taken = [*parent.keys], parent.worth, parent.cost, 0
    for offer in ranked:
        if offer.value < worth / max(cost, _LEAST_COST):
            break
        keys += offer.keys
        worth, cost, taken = worth + offer.worth, cost + offer.cost, taken + 1
    parts = [parent, *ranked[:taken]] if taken else ()
    return [Offer(keys, parent.needs, worth, cost, parts), *ranked[taken:]]


def _best_first(offers: list[Offer]) -> list[Offer]:
    return sorted(offers, key=lambda offer: -offer.value)


def _text(clause: ContextClause, span: int) -> str:
    text = "".join(piece.text for piece in clause.pieces if piece.span == span)
    return text + (clause.stop or ".") if span == CORE else text


def query_terms(text: str) -> set[str]:
    """The terms, with verbs in their base form, since no stemmer matches "sell" to "sold"."""
    return set(terms(" ".join(lemma(word, "v") for word in words(text))))


def _relevance(turns: Sequence[ContextTurn], query: str) -> dict[Key, float]:
    """How much of the query each span's clause holds, the rarer terms counting for more.

    The rest of the turn, and the turn after it, get a part, since the answer is often there.
    """
    # Speakers say each other's names mostly in greetings.
    wanted = query_terms(query) - query_terms(" ".join({turn.speaker or "" for turn in turns}))
    if not wanted:
        return {}
    found = {
        (turn.position, clause.place): wanted
        & query_terms("".join(it.text for it in clause.pieces))
        for turn in turns
        for clause in turn.clauses or ()
    }
    counts = Counter(term for held in found.values() for term in held)
    rarity = {term: math.log1p(len(found) / count) ** 2 for term, count in counts.items()}
    whole = math.fsum(rarity.values()) or 1.0
    by_turn: dict[int, set[str]] = defaultdict(set)
    for (position, _), held in found.items():
        by_turn[position] |= held

    def share(held: set[str]) -> float:
        return math.fsum(rarity[term] for term in held) / whole

    relevance: dict[Key, float] = {}
    for turn in turns:
        near = share(by_turn[turn.position]) / 2 + share(by_turn[turn.position - 1]) / 4
        for clause in turn.clauses or ():
            score = _QUERY_GAIN * (share(found[turn.position, clause.place]) + near)
            keys = ((turn.position, clause.place, span) for span in range(len(clause.spans)))
            relevance |= dict.fromkeys(keys, score)
    return relevance
