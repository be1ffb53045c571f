"""One search of an index: read the query, gather candidates, score them and choose."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from lorewell.core.nightly.outlines import core_facts
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.ranking.features import features_of
from lorewell.recall.ranking.matching import Matching
from lorewell.recall.ranking.network import Features
from lorewell.recall.ranking.rankers import Rankers
from lorewell.recall.rendering.matches import Match
from lorewell.recall.rendering.selection import Selector
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.retrieval.intent import asks, intent_of
from lorewell.recall.retrieval.parsed_query import parse_query
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.ports import Scores
from lorewell.schemas.recall.search import Explanation, Intent, Query

_SPARE = 10
_MAX_IN_VIEW = 200
_TOKENS_A_LINE = 16
"""The fewest tokens that a line takes, with its date."""


class Searched(NamedTuple):
    intent: Intent
    matches: list[Match]
    """The best first."""
    signals: Features | None = None
    """The ranker's signals for every candidate."""
    encoder: str = ""


def search(
    index: UserIndex, text: str, query: Query, now: datetime, encoders: Encoders, rankers: Rankers
) -> Searched:
    """The matches of `text` under the query's options."""
    view = Visible(index, query, now)
    if not (text.strip() and view.units.any()):
        return Searched(intent_of(text, asks(text), names_dates=False), [])
    encoder = encoders.serving(index.user_state)
    parsed = parse_query(text, view.moment, encoder, index.models.probes)
    lines = query.k if query.budget is None else min(query.k, query.budget // _TOKENS_A_LINE)
    lines += min(len(query.in_view), _MAX_IN_VIEW)
    found = Candidates(index, view, parsed, lines // 2 if query.verbatim else lines)
    matching = Matching(found)
    scope, selector = index.user_state.scope, Selector(found, matching, query)
    if scope.is_space and query.verbatim:
        if parsed.intent in ("profile", "procedures"):
            return Searched(parsed.intent, [])  # These ask about the user.
        return Searched(parsed.intent, selector.verbatim(_closeness(matching), lines + _SPARE))
    signals = features_of(found, matching)
    log_odds = rankers.serving(scope.tenant, encoder.stamp.identity).log_odds(signals)
    if query.verbatim:
        ranked = selector.verbatim(log_odds, lines + _SPARE)
    else:
        # A budget passes over long passages, so it may need many more than `k` to choose from.
        is_wide = query.budget is not None or query.deep
        ranked = selector.matches(log_odds, len(found.rows) if is_wide else lines + _SPARE)
    matches = [*_asked_for(parsed.intent, index, view), *ranked]
    if query.explain:
        matches = [_explained(match, found, signals) for match in matches]
    return Searched(parsed.intent, matches, signals, encoder.stamp.identity)


def _closeness(matching: Matching) -> Scores:
    """Log-odds by topic alone, for a space's part in a prompt.

    The ranker favours what lasts about a person, so it would bury today's outage. And it scores
    each space's best match highly, however little that has to do with the query.
    """
    closeness = np.maximum(matching.blend, matching.scores["meaning"]).clip(0.001, 0.999)
    log_odds: Scores = np.log(closeness / (1 - closeness))
    return log_odds


def _asked_for(intent: Intent, index: UserIndex, view: Visible) -> list[Match]:
    """The profile or the instructions, for a query that asks for them and so shares no word."""
    if intent not in ("profile", "procedures"):
        return []
    rows = np.flatnonzero(view.facts & view.holding)
    facts = [fact for row in rows if isinstance(fact := index.memories[row], Fact)]
    if intent == "procedures":
        facts = [fact for fact in facts if fact.category == "instruction"]
    return [
        Match(fact, 1, "disputed" if fact.disputed_with else "active", rule=intent)
        for fact in core_facts(facts)
    ]


def _explained(match: Match, found: Candidates, signals: Features) -> Match:
    paths, values = [], {}
    if match.candidate is not None:
        row = found.rows[match.candidate]
        paths = [path for path, rows in found.found_by.items() if rows[row]] + found.walks_to(row)
        column = signals.values[:, match.candidate].tolist()
        values = {name: round(value, 3) for name, value in zip(signals.names, column, strict=True)}
    explained = replace(match, explanation=Explanation(found_by=tuple(paths), signals=values))
    return explained.by(match.rule) if match.rule else explained
