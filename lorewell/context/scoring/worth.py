"""How much each span of a turn will matter later.

A fitted logistic model gives each content word its chance of being asked about. The factors
here cover what the data it was fitted on lacks: roles, documents, health, instructions and age.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import groupby, pairwise

from lorewell.context.scoring import word_lists
from lorewell.context.scoring.background import Listener
from lorewell.context.scoring.clauses import ParsedClause, read
from lorewell.context.scoring.salience import Described, Signals, describe
from lorewell.context.scoring.spans import cut
from lorewell.context.scoring.words import mentions
from lorewell.core.prompt.context_block import without_echo
from lorewell.schemas.recall.context import ContextClause, ContextTurn, Piece, Span

Weights = Mapping[str, Signals]
"""One model for "english", and one for any "other" language. "bias" is the intercept."""

# What any word is worth for making a sentence read as it was written.
_FLUENCY = 0.004
# An assistant can work its advice out again, and a tool can be called again. A user's words
# cannot be had twice.
_BY_ROLE = {"assistant": 0.25, "tool": 0.3}
_BY_FORM = {"heading": 0.3, "item": 0.7, "code": 0.3}
# Assistants and tools repeat whole documents. Below this novelty, their clauses fade to nothing.
_STALE = 0.25
_VITAL = 3.0
_FIGURE = 2.0
_LEAD_IN = 0.3
# Old turns must yield in the end, or a long session would have no room for new ones.
_HALF_LIFE_TURNS = 3_000
_FRESH_TURNS = 3


@cache
def default_weights() -> Weights:
    text = files(__package__).joinpath("weights.json").read_text("utf-8")
    weights: Weights = json.loads(text)["weights"]
    return weights


def by_age(turns_ago: int) -> float:
    """The last few turns are what the next reply is about, and count up to double."""
    return math.exp2(-turns_ago / _HALF_LIFE_TURNS) + math.exp2(-turns_ago / _FRESH_TURNS)


def scored(
    turn: ContextTurn, following: ContextTurn | None, listener: Listener, weights: Weights
) -> ContextTurn:
    """The turn with its clauses. Recalled memory pasted into it goes, as it can be recalled."""
    text = without_echo(turn.text or "")
    readings = read(text)
    described = describe(turn, readings, following, listener)
    clauses = []
    for place, (reading, signals, under) in enumerate(
        zip(readings, described, _lead_ins(readings), strict=True)
    ):
        factor = _factor(turn, reading, signals.shared["clause_is_novel"])
        pieces, spans = _spans(reading, [factor * it for it in _worths(reading, signals, weights)])
        clauses.append(ContextClause(place, under, reading.joint, pieces, reading.stop, spans))
    whole = turn.text if text == (turn.text or "").strip() else None
    return turn.model_copy(update={"text": whole, "clauses": tuple(clauses)})


def _worths(reading: ParsedClause, described: Described, weights: Weights) -> list[float]:
    model = weights["english" if reading.is_english else "other"]
    shared = model["bias"] + _dot(model, described.shared)
    worths = [_FLUENCY] * len(reading.words)
    for at, signals in described.words.items():
        chance = 1 / (1 + math.exp(-shared - _dot(model, signals)))
        is_figure = signals["number"] and reading.form not in ("code", "data")
        worths[at] += chance * (_FIGURE if is_figure else 1)
    return worths


def _dot(model: Signals, signals: Signals) -> float:
    return sum(model[name] * value for name, value in signals.items() if value)


def _factor(turn: ContextTurn, reading: ParsedClause, novelty: float) -> float:
    factor = _BY_ROLE.get(turn.role, 1.0) * _BY_FORM.get(reading.form, 1.0)
    if reading.text.endswith(":"):
        factor *= _LEAD_IN
    if turn.role != "user" or reading.form in ("code", "data"):
        return factor * min(novelty / _STALE, 1)
    return factor * _VITAL if _is_vital(reading) else factor


def _is_vital(reading: ParsedClause) -> bool:
    is_own = mentions(reading.words, word_lists.FIRST_PERSON)
    return bool(word_lists.VITAL.search(reading.text)) or (
        is_own and mentions(reading.words, word_lists.TASTES)
    )


def _spans(
    reading: ParsedClause, worths: Sequence[float]
) -> tuple[tuple[Piece, ...], tuple[Span, ...]]:
    owners, needs = cut(reading)
    totals = [0.0] * len(needs)
    for owner, worth in zip(owners, worths, strict=True):
        totals[owner] += worth
    edges = [reading.words[0].start, *(word.end for word in reading.words)]
    texts = (reading.sentence[start:end] for start, end in pairwise(edges))
    runs = groupby(zip(owners, texts, strict=True), key=lambda pair: pair[0])
    pieces = tuple(Piece("".join(text for _, text in run), owner) for owner, run in runs)
    return pieces, tuple(Span(it, round(total, 4)) for it, total in zip(needs, totals, strict=True))


def _lead_ins(readings: Sequence[ParsedClause]) -> Iterator[int | None]:
    """For each clause of a list under "Never do these:", the place of that line."""
    under = None
    for place, reading in enumerate(readings):
        if reading.form not in ("item", "code"):
            under = None
        yield under
        introduces = reading.form == "heading" or reading.text.endswith((":", "："))
        is_limited = mentions(reading.words, word_lists.LIMITS) or word_lists.CJK_LIMITS.search(
            reading.text
        )
        if under is None and introduces and is_limited:
            under = place
