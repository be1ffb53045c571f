"""One search of a shelf: read the cue, gather candidates, score them and choose."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from lorewell.core.nightly.outlines import core_facts
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.recall.index.user_index import Shelf
from lorewell.recall.ranking.features import signals_of
from lorewell.recall.ranking.matching import Matching
from lorewell.recall.ranking.network import Signals
from lorewell.recall.ranking.rankers import Rankers
from lorewell.recall.rendering.matches import Match
from lorewell.recall.rendering.selection import Chooser
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.recall.retrieval.filters import View
from lorewell.recall.retrieval.intent import asks, intent_of
from lorewell.recall.retrieval.parsed_query import read_cue
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.recall.search import Explanation, Intent, Query

_SPARE = 10
_MAX_IN_VIEW = 200
_TOKENS_A_LINE = 16
"""At the least, with its date."""


class Searched(NamedTuple):
    intent: Intent
    matches: list[Match]
    """The best first."""
    signals: Signals | None = None
    """Of the candidates."""
    encoder: str = ""


def search(
    shelf: Shelf, text: str, query: Query, now: datetime, encoders: Encoders, rankers: Rankers
) -> Searched:
    """The matches of `text` under the query's options."""
    view = View(shelf, query, now)
    if not (text.strip() and view.units.any()):
        return Searched(intent_of(text, asks(text), names_dates=False), [])
    encoder = encoders.serving(shelf.account)
    cue = read_cue(text, view.moment, encoder, shelf.models.probes)
    lines = query.k if query.budget is None else min(query.k, query.budget // _TOKENS_A_LINE)
    lines += min(len(query.in_view), _MAX_IN_VIEW)
    found = Candidates(shelf, view, cue, lines // 2 if query.verbatim else lines)
    matching = Matching(found)
    signals = signals_of(found, matching)
    ranker = rankers.serving(shelf.account.scope.tenant, encoder.stamp.identity)
    chooser, log_odds = Chooser(found, matching, query), ranker.log_odds(signals)
    if query.verbatim:
        ranked = chooser.verbatim(log_odds, lines + _SPARE)
    else:
        # A budget passes over long passages, so it may need many more than `k` to choose from.
        is_wide = query.budget is not None or query.deep
        ranked = chooser.matches(log_odds, len(found.rows) if is_wide else lines + _SPARE)
    matches = [*_asked_for(cue.intent, shelf, view), *ranked]
    if query.explain:
        matches = [_explained(match, found, signals) for match in matches]
    return Searched(cue.intent, matches, signals, encoder.stamp.identity)


def _asked_for(intent: Intent, shelf: Shelf, view: View) -> list[Match]:
    """Some queries name a part of memory, and share no word with what is in it."""
    if intent not in ("profile", "procedures"):
        return []
    rows = np.flatnonzero(view.facts & view.holding)
    facts = [fact for row in rows if isinstance(fact := shelf.memories[row], Fact)]
    if intent == "procedures":
        facts = [fact for fact in facts if fact.category == "instruction"]
    return [
        Match(fact, 1, "disputed" if fact.disputed_with else "active", rule=intent)
        for fact in core_facts(facts)
    ]


def _explained(match: Match, found: Candidates, signals: Signals) -> Match:
    paths, values = [], {}
    if match.candidate is not None:
        row = found.rows[match.candidate]
        paths = [path for path, rows in found.found_by.items() if rows[row]] + found.walks_to(row)
        column = signals.values[:, match.candidate].tolist()
        values = {name: round(value, 3) for name, value in zip(signals.names, column, strict=True)}
    explained = replace(match, explanation=Explanation(found_by=tuple(paths), signals=values))
    return explained.by(match.rule) if match.rule else explained
