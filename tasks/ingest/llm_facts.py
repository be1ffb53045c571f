"""Has an LLM read one batch of a user's turns, and says beforehand what that would cost."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from lorewell.core.extraction.llm.batches import batches, pieces
from lorewell.core.extraction.llm.prompt import MAX_KNOWN, SCHEMA, Prompt
from lorewell.core.extraction.llm.reading import Reading, read_answer
from lorewell.core.extraction.llm.transcript import Line
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter, overestimate_tokens
from lorewell.schemas.errors import LLMReplyError
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Turn

_MAX_REPLY_TOKENS = 4_096
_KNOWN_FACT_TOKENS = 30
_CONTEXT_TOKENS = 150


class Cost(NamedTuple):
    calls: int
    prompt_tokens: int
    most_completion_tokens: int


def read_facts(
    llm: ChatModel,
    batch: Sequence[Line],
    known: Sequence[Claim],
    *,
    meter: Meter,
    schema: Schema | None = None,
) -> Reading:
    """Raises what `ChatModel.ask` does. A turn that is alone gets a second try, with more room."""

    def read(lines: Sequence[Line], *, again: bool = False) -> Reading:
        prompt, room = Prompt(lines, known, schema), _reply_tokens(lines, again)
        try:
            answer = llm.ask(
                prompt.instructions, prompt.render(), SCHEMA, meter=meter, max_tokens=room
            )
        except LLMReplyError:
            if again or len(lines) > 1:
                raise
            return read(lines, again=True)
        return read_answer(answer, prompt)

    return sum(map(read, pieces(batch)), Reading())


def estimate_cost(turns: Sequence[Turn], schema: Schema | None = None) -> Cost:
    """The cost of reading one user's turns, with no retries and a full list of known facts."""
    lines = [Line(turn, turn.text) for turn in turns]
    calls = [each for batch in batches(lines) for each in pieces(batch)]
    fixed = overestimate_tokens(Prompt([], [], schema).instructions + json.dumps(SCHEMA))
    fixed += MAX_KNOWN * _KNOWN_FACT_TOKENS
    return Cost(
        calls=len(calls),
        prompt_tokens=sum(
            fixed
            + overestimate_tokens(Prompt(each, [], schema).render())
            + len(each) * _CONTEXT_TOKENS
            for each in calls
        ),
        most_completion_tokens=sum(_reply_tokens(each, again=False) for each in calls),
    )


def _reply_tokens(lines: Sequence[Line], again: bool) -> int:
    tokens = 300 + sum(150 + 4 * overestimate_tokens(line.text) for line in lines)
    return min(2 * tokens + 1_000 if again else tokens, _MAX_REPLY_TOKENS)
