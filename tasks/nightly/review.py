"""The review step: has the LLM compare each changed fact with the facts most like it.

Extraction sees only what was known at the time, and misses a change whose turns came out of order.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from lorewell.core.nightly.review import INSTRUCTIONS, SCHEMA, Review
from lorewell.infra.embeddings.vector_index import inner_products
from lorewell.infra.llm.json_model import ChatModel
from lorewell.recall.index.search_entries import vectors_in
from lorewell.schemas.errors import LLMReplyError, LLMUnavailableError, TokenCapError
from lorewell.schemas.memory.memories import Fact, text_id
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services

FACTS_A_CALL = 40
_NEIGHBOURS = 4
_MAX_CALLS = 8  # For one user and night, so that a large import leaves some of the cap to others.
_REPLY_TOKENS = 1_000


def review(services: Services, user_run: UserRun) -> None:
    """After an outage or at the cap, the user stays due and is reviewed the next night."""
    if services.llm is None:
        return
    for facts in islice(_related(services, user_run), _MAX_CALLS):
        if not user_run.budget.problem:
            user_run.check_unchanged(services)
            _ask(services.llm, facts, user_run)
        if user_run.budget.problem:
            user_run.due.append(user_run.now)
            return
    user_run.is_reviewed = True


def _ask(llm: ChatModel, facts: Sequence[Fact], user_run: UserRun) -> None:
    shown, meter = Review(facts, user_run.draft.claims), user_run.budget.meter
    try:
        answer = llm.ask(
            INSTRUCTIONS, shown.render(), SCHEMA, meter=meter, max_tokens=_REPLY_TOKENS
        )
    except LLMReplyError:
        pass  # It counts as reviewed: asking each night would pay for the same bad reply.
    except (LLMUnavailableError, TokenCapError) as error:
        user_run.budget.problem = str(error)
    else:
        user_run.draft.add(edits=shown.edits(answer, user_run.now))


def _related(services: Services, user_run: UserRun) -> Iterator[Sequence[Fact]]:
    """Groups of live facts, which hold each changed one and its neighbours, the newest first."""
    draft, user = user_run.draft, services.store.user(user_run.scope)
    hidden = {episode.sources[0] for episode in draft.episodes if episode.status == "deleted"}
    said = (fact for fact in draft.facts if not fact.keyed and hidden.isdisjoint(fact.sources))
    live = [fact for fact in said if fact.is_live(user_run.now)]
    live.sort(key=lambda fact: (fact.last_confirmed, fact.id), reverse=True)
    written = user.memory_ids(since=draft.user_state.reviewed_version)
    if len(live) < 2 or written.isdisjoint(fact.id for fact in live):
        return
    if len(live) <= FACTS_A_CALL:
        yield live
        return
    keys = user.keys({text_id(fact.text) for fact in live})
    live = [fact for fact in live if text_id(fact.text) in keys]
    vectors = vectors_in([keys[text_id(fact.text)] for fact in live])
    group: set[int] = set()
    for row in (row for row, fact in enumerate(live) if fact.id in written):
        likeness = inner_products(vectors[[row]], vectors)[0]
        near = {row, *np.argsort(-likeness, kind="stable")[: _NEIGHBOURS + 1].tolist()}
        if len(group | near) > FACTS_A_CALL:
            yield [live[each] for each in group]
            group = set()
        group |= near
    if group:
        yield [live[each] for each in group]
