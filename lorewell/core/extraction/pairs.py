"""Scores a statement against earlier ones: whether it outdates each, or says the same."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lorewell.core.extraction import gist
from lorewell.core.extraction.weights import update_weights
from lorewell.core.language.text import fold, terms
from lorewell.schemas.memory.statement import Statement
from lorewell.schemas.ports import Rows, Scores, Vectors

OUTDATES, RESTATES = 0, 1
CANDIDATES = 12
_RESTATES_ABOVE = -1.0


class Traits:
    """What is compared of a statement. Each part is worked out once, and only if it is needed."""

    def __init__(self, statement: Statement, vector: Vectors) -> None:
        self.statement = statement
        self.vector = vector

    @cached_property
    def thing(self) -> frozenset[str]:
        return frozenset(terms(self.statement.object))

    @cached_property
    def wording(self) -> frozenset[str]:
        # Not the quote, which retention removes. The subject would make every pair alike.
        said = self.statement.text.partition("“")[2] or self.statement.text.partition(" ")[2]
        return frozenset(terms(said))


def nearest(new: Vectors, earlier: Vectors) -> Rows:
    """The rows of the gists that are worth scoring: those closest in topic."""
    topics = slice(gist.TOPIC.start, gist.THING.stop)
    return np.argsort(-(earlier[:, topics] * new[topics]).sum(axis=1), kind="stable")[:CANDIDATES]


def cues(new: Traits, old: Traits) -> list[float]:
    ours, theirs = new.statement, old.statement
    is_triple = not (ours.is_quotation or theirs.is_quotation)
    return [
        fold(ours.subject) == fold(theirs.subject),
        is_triple and ours.predicate == theirs.predicate,
        ours.category == theirs.category,
        ours.negated != theirs.negated,
        ours.ended,
        ours.marks_change,
        ours.is_quotation,
        theirs.is_quotation,
        ours.is_hint,
        ours.exclusive,
        theirs.exclusive,
        ours.category == "instruction",
        theirs.category == "instruction",
        _share(new.thing, old.thing),
        _share(old.thing, new.thing),
        _share(old.thing, new.wording),
        _share(new.thing, old.wording),
        _share(new.wording, old.wording),
        _share(old.wording, new.wording),
    ]


def log_odds(new: Traits, earlier: Sequence[Traits]) -> Scores:
    """A row for each earlier statement, with the columns `OUTDATES` and `RESTATES`."""
    weights = update_weights()
    ours, theirs = new.vector, np.array([each.vector for each in earlier])
    parts = (gist.TOPIC, gist.THING)
    cosines = [_unit(theirs[:, part]) @ _unit(ours[part]) for part in parts]
    learnt = (_unit(each @ weights["matter.weight"].T) for each in (theirs, ours))
    manner = np.broadcast_to(ours[gist.MANNER], theirs[:, gist.MANNER].shape)
    given = np.column_stack(
        [
            *cosines,
            next(learnt) @ next(learnt),
            [cues(new, each) for each in earlier],
            manner,
            theirs[:, gist.MANNER],
            manner * theirs[:, gist.MANNER],
        ]
    )
    hidden = np.maximum(given @ weights["hidden.weight"].T + weights["hidden.bias"], 0)
    odds: Scores = hidden @ weights["output.weight"].T + weights["output.bias"]
    # Rounded, because the last bits of a product depend on the rest of its batch.
    return odds.round(3)


def restates(new: Traits, old: Traits) -> bool:
    """Merging two facts loses one, so their objects must agree too: "teacher", "teaching"."""
    ours, theirs = new.statement, old.statement
    if ours.marks_change or ours.category != theirs.category:
        return False
    roots = [" ".join(sorted(each.thing)) for each in (new, old)]
    is_akin = max(roots, key=len).removeprefix(min(roots, key=len)) in ("", "er", "or", "ist")
    return is_akin and bool(log_odds(new, [old])[0, RESTATES] > _RESTATES_ABOVE)


def alike(one: Traits, other: Traits) -> float:
    return float(_unit(one.vector[gist.TOPIC]) @ _unit(other.vector[gist.TOPIC]))


def _unit(vectors: Vectors) -> Vectors:
    units: Vectors = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)
    return units


def _share(some: frozenset[str], among: frozenset[str]) -> float:
    return len(some & among) / len(some) if some else 0
