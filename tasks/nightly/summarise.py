"""The summarise step: rewrites the session, month, theme and profile summaries that are stale."""

from lorewell.core.nightly import summaries
from lorewell.core.nightly.outlines import Outline, outlines
from lorewell.core.nightly.summaries import Quotes
from lorewell.schemas.errors import LLMReplyError, LLMUnavailableError, TokenCapError
from lorewell.schemas.memory.memories import Summary
from lorewell.tasks.nightly.llm_summary import write_gist
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def summarise(services: Services, user_run: UserRun) -> None:
    draft = user_run.draft
    quotes = draft.quotes
    existing = {summary.id: summary for summary in draft.summaries}
    wanted = [
        _up_to_date(services, user_run, outline, quotes, existing.get(outline.id))
        for outline in outlines(user_run.scope, draft.episodes, draft.facts, user_run.now)
    ]
    draft.withdraw(existing.values())
    draft.add(texts=filter(None, wanted))


def _up_to_date(
    services: Services,
    user_run: UserRun,
    outline: Outline,
    quotes: Quotes,
    existing: Summary | None,
) -> Summary | None:
    by_llm, by_rule = (summaries.basis(outline, quotes, writer) for writer in ("llm", None))
    if existing and (existing.basis == by_llm or (existing.basis == by_rule and not services.llm)):
        return existing
    if services.llm and not user_run.budget.problem:
        user_run.check_unchanged(services)
        lines = summaries.source_lines(outline)
        try:
            gist = write_gist(services.llm, outline.level, lines, meter=user_run.budget.meter)
            return summaries.abstractive(outline, gist, by_llm)
        except LLMReplyError:
            # Recorded as tried by the LLM: asking each night would pay for the same bad reply.
            return summaries.extractive(outline, quotes, by_llm)
        except (LLMUnavailableError, TokenCapError) as error:
            user_run.budget.problem = str(error)
    if services.llm:
        user_run.due.append(user_run.now)
    return summaries.extractive(outline, quotes, by_rule)
