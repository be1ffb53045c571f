"""Writing the summaries whose sources changed: sessions, months, reflections and the profile."""

from lorewell.core.nightly import summaries
from lorewell.core.nightly.outlines import Outline, outlines
from lorewell.core.nightly.summaries import Quotes
from lorewell.schemas.errors import (
    LLMReplyError,
    LLMUnavailableError,
    StaleVersionError,
    TokenCapError,
)
from lorewell.schemas.memory.memories import Summary
from lorewell.tasks.nightly.llm_summary import write_gist
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def summarise(services: Services, night: UserRun) -> None:
    draft = night.draft
    quotes = draft.quotes
    existing = {summary.id: summary for summary in draft.summaries}
    wanted = [
        _up_to_date(services, night, outline, quotes, existing.get(outline.id))
        for outline in outlines(draft.user_state.scope, draft.episodes, draft.facts, night.now)
    ]
    draft.withdraw(existing.values())
    draft.add(texts=filter(None, wanted))


def _up_to_date(
    services: Services, night: UserRun, outline: Outline, quotes: Quotes, existing: Summary | None
) -> Summary | None:
    by_llm, by_rule = (summaries.basis(outline, quotes, writer) for writer in ("llm", None))
    if existing and (existing.basis == by_llm or (existing.basis == by_rule and not services.llm)):
        return existing
    if services.llm and not night.budget.problem:
        if services.store.user(night.draft.user_state.scope).user_state() != night.draft.user_state:
            # The summary could not be applied, and its sources may have been erased.
            raise StaleVersionError("the user changed while this step ran")
        lines = summaries.source_lines(outline)
        try:
            gist = write_gist(services.llm, outline.level, lines, meter=night.budget.meter)
            return summaries.abstractive(outline, gist, by_llm)
        except LLMReplyError:
            # Marked as the LLM's turn taken: asking every night would only pay for the same.
            return summaries.extractive(outline, quotes, by_llm)
        except (LLMUnavailableError, TokenCapError) as error:
            night.budget.problem = str(error)
    if services.llm:
        night.due.append(night.now)
    return summaries.extractive(outline, quotes, by_rule)
