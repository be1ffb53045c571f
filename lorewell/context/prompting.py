"""Builds a prompt within one budget: a share for memories, and the rest for the conversation."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Annotated

from pydantic import AwareDatetime, Field, SkipValidation, StrictInt, StrictStr

from lorewell.context.briefing import Memories, memory_blocks
from lorewell.context.compression.budget import BudgetError, TokenCounter
from lorewell.context.compression.compressor import Compressor, Session, listed
from lorewell.context.compression.extracts import intact
from lorewell.context.compression.messages import Given, admit
from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Name, Scope
from lorewell.schemas.recall.context import Compressed, Message
from lorewell.schemas.recall.prompt import Prompt
from lorewell.schemas.recall.where import Where

History = str | Session | Given | Iterable[Given]

BUDGET = 4_000

# A step is smaller than the room that a compaction frees, so that a whole step fits after it.
_FILL = 0.7
_STEP = 0.2


class Request(Frozen):
    budget: Annotated[StrictInt, Field(gt=0)]
    memory_budget: Annotated[StrictInt, Field(ge=0)] | None
    query: StrictStr | None
    k: Annotated[StrictInt, Field(ge=0)] | None
    recent: Annotated[StrictInt, Field(ge=0)]
    agent_id: Name | None
    where: SkipValidation[Where | None]
    project: SkipValidation[str | None]
    """These two are checked where the memories are recalled."""
    spaces: tuple[Name, ...] | None
    now: AwareDatetime | None


def memory_share(budget: int) -> int:
    return budget // 4


def prompt(
    memories: Memories, compressor: Compressor, scope: Scope, history: History, request: Request
) -> Prompt:
    budget, asked = request.budget, request.memory_budget
    # Reserved even if unused, or the history would be compacted differently after each recall.
    share = memory_share(budget) if asked is None else min(asked, budget - 1)
    given = _replayable(history)
    try:
        short = _fitted(compressor, given, budget - share, request.recent)
    except BudgetError as error:
        if error.needed > budget:
            raise BudgetError(error.needed, budget) from None
        share = budget - error.needed
        short = _fitted(compressor, given, error.needed, request.recent)

    counter = compressor.counter
    blocks = memory_blocks(
        memories,
        scope,
        short.messages,
        share,
        counter.count,
        query=request.query,
        k=request.k,
        agent_id=request.agent_id,
        where=request.where,
        project=request.project,
        spaces=request.spaces,
        now=request.now,
    )
    # The blocks may add a message, whose overhead can exceed the budget.
    while (tokens := size(messages := blocks.around(short.messages), counter)) > budget:
        blocks = blocks.shorter()
    return Prompt(
        messages=messages,
        tokens=tokens,
        procedures=tuple(each.fact for each in blocks.instructions),
        profile=tuple(each.fact for each in blocks.profile),
        recalled=blocks.recalled,
        updates=blocks.updates,
        questions=blocks.questions,
        history=short,
        recall_id=blocks.recall_id,
        learnt=blocks.learnt_instructions + blocks.lessons,
        rollups=blocks.rollups,
        shared=blocks.shared,
        problems=blocks.problems,
    )


def size(messages: Iterable[Message], counter: TokenCounter) -> int:
    turns, _ = admit(messages, (), 0, mask_secrets=False)
    return counter.size([intact(turn) for turn in turns])


def _replayable(history: History) -> Session | list[Given]:
    if isinstance(history, str):
        return [{"role": "user", "content": history}]
    return history if isinstance(history, Session) else list(listed(history))


def _fitted(
    compressor: Compressor, history: Session | list[Given], room: int, recent: int
) -> Compressed:
    if isinstance(history, Session):
        return compressor.session(room, recent=recent, fill=1, state=history.state).context
    cut = _last_step(compressor, history, room)
    session = compressor.session(room, recent=recent, fill=_FILL)
    try:
        if cut and not session.add(history[:cut]).compacted:
            session.compact()
        return session.add(history[cut:])
    except BudgetError:
        # The turns before the cut are no longer the latest, and need not have stayed whole.
        return compressor.compress(history, room, recent=recent)


def _last_step(compressor: Compressor, history: Sequence[Given], room: int) -> int:
    """How many turns to compact, or 0 if all fit. The number grows in steps with the history.

    The same turns always compact to the same text, so between steps the prefix stays the same,
    although nothing is kept from one call to the next.
    """
    turns, _ = admit(history, (), 0, mask_secrets=compressor.mask_secrets)
    counter, segments = compressor.counter, [intact(turn) for turn in turns]
    if counter.size(segments) <= room:
        return 0
    sizes = [counter.size([segment]) + 1 for segment in segments]
    pinned = sum(tokens for turn, tokens in zip(turns, sizes, strict=True) if turn.pinned)
    step = max(_STEP * (room - pinned), 1)
    steps = [total // step for total in accumulate(sizes)]
    return turns[steps.index(steps[-1])].position + 1
