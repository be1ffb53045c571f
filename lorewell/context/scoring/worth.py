"""Scores each span of a turn by how much it is likely to matter later.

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
from lorewell.core.prompt.block_tags import without_echo
from lorewell.schemas.recall.context import ContextClause, ContextTurn, Piece, Span

Weights = Mapping[str, Signals]
"""One model for "english", and one for any "other" language. "bias" is the intercept."""

# Every word's base worth, for keeping a sentence as it was written.
_FLUENCY = 0.004
# An assistant can work its advice out again, and a tool can be called again. A user's words cannot
# be recovered.
_BY_ROLE = {"assistant": 0.25, "tool": 0.3}
_BY_FORM = {"heading": 0.3, "item": 0.7, "code": 0.3}
# Assistants and tools repeat whole documents. Below this novelty, their clauses fade to nothing.
_STALE = 0.25
_VITAL = 3.0
_FIGURE = 2.0
_LEAD_IN = 0.3
# Old turns must lose worth, or a long session would have no room for new ones.
_HALF_LIFE_TURNS = 3_000
_FRESH_TURNS = 3


@cache
def default_weights() -> Weights:
    text = files(__package__).joinpath("weights.json").read_text("utf-8")
    weights: Weights = json.loads(text)["weights"]
    return weights


def by_age(turns_ago: int) -> float:
    """The factor for a turn's age. The last few count up to double, as the reply is about them."""
    return math.exp2(-turns_ago / _HALF_LIFE_TURNS) + math.exp2(-turns_ago / _FRESH_TURNS)


def scored(
    turn: ContextTurn, following: ContextTurn | None, listener: Listener, weights: Weights
) -> ContextTurn:
    """The turn with its scored clauses. A pasted memory block is dropped: it can be recalled."""
    text = without_echo(turn.text or "")
    parsed = read(text)
    described = describe(turn, parsed, following, listener)
    clauses = []
    for place, (clause, signals, under) in enumerate(
        zip(parsed, described, _lead_ins(parsed), strict=True)
    ):
        factor = _factor(turn, clause, signals.shared["clause_is_novel"])
        pieces, spans = _spans(clause, [factor * it for it in _worths(clause, signals, weights)])
        clauses.append(ContextClause(place, under, clause.joint, pieces, clause.stop, spans))
    whole = turn.text if text == (turn.text or "").strip() else None
    return turn.model_copy(update={"text": whole, "clauses": tuple(clauses)})


def _worths(clause: ParsedClause, described: Described, weights: Weights) -> list[float]:
    model = weights["english" if clause.is_english else "other"]
    shared = model["bias"] + _dot(model, described.shared)
    worths = [_FLUENCY] * len(clause.words)
    for at, signals in described.words.items():
        chance = 1 / (1 + math.exp(-shared - _dot(model, signals)))
        is_figure = signals["number"] and clause.form not in ("code", "data")
        worths[at] += chance * (_FIGURE if is_figure else 1)
    return worths


def _dot(model: Signals, signals: Signals) -> float:
    return sum(model[name] * value for name, value in signals.items() if value)


def _factor(turn: ContextTurn, clause: ParsedClause, novelty: float) -> float:
    factor = _BY_ROLE.get(turn.role, 1.0) * _BY_FORM.get(clause.form, 1.0)
    if clause.text.endswith(":"):
        factor *= _LEAD_IN
    if turn.role != "user" or clause.form in ("code", "data"):
        return factor * min(novelty / _STALE, 1)
    return factor * _VITAL if _is_vital(clause) else factor


def _is_vital(clause: ParsedClause) -> bool:
    is_own = mentions(clause.words, word_lists.FIRST_PERSON)
    return bool(word_lists.VITAL.search(clause.text)) or (
        is_own and mentions(clause.words, word_lists.TASTES)
    )


def _spans(
    clause: ParsedClause, worths: Sequence[float]
) -> tuple[tuple[Piece, ...], tuple[Span, ...]]:
    span_of, needs = cut(clause)
    totals = [0.0] * len(needs)
    for span, worth in zip(span_of, worths, strict=True):
        totals[span] += worth
    edges = [clause.words[0].start, *(word.end for word in clause.words)]
    texts = (clause.sentence[start:end] for start, end in pairwise(edges))
    runs = groupby(zip(span_of, texts, strict=True), key=lambda pair: pair[0])
    pieces = tuple(Piece("".join(text for _, text in run), span) for span, run in runs)
    return pieces, tuple(Span(it, round(total, 4)) for it, total in zip(needs, totals, strict=True))


def _lead_ins(parsed: Sequence[ParsedClause]) -> Iterator[int | None]:
    """For each clause of a list under "Never do these:", the place of that line."""
    under = None
    for place, clause in enumerate(parsed):
        if clause.form not in ("item", "code"):
            under = None
        yield under
        introduces = clause.form == "heading" or clause.text.endswith((":", "："))
        is_limited = mentions(clause.words, word_lists.LIMITS) or word_lists.CJK_LIMITS.search(
            clause.text
        )
        if under is None and introduces and is_limited:
            under = place
