"""Extracts facts from turns with an LLM, and checks them against what was said."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from lorewell.core.extraction.llm.batches import batches
from lorewell.core.extraction.llm.prompt import INSTRUCTIONS, MAX_KNOWN, SCHEMA, Proposal, render
from lorewell.core.extraction.llm.replacing import Known, replaced
from lorewell.core.extraction.llm.vetting import vet
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter, overestimate_tokens
from lorewell.schemas.errors import LLMReplyError
from lorewell.schemas.memory.statement import Statement, Turn

_MAX_REPLY_TOKENS = 4_096
_KNOWN_FACT_TOKENS = 20


class Cost(NamedTuple):
    calls: int
    prompt_tokens: int
    most_completion_tokens: int


@dataclass(slots=True)
class LLMExtraction:
    """Each event that was given is in `statements` or in `failed`, never in both."""

    statements: dict[str, list[Statement]] = field(default_factory=dict)
    rejected: int = 0
    """Facts that were malformed, or that their turn does not bear out."""
    failed: dict[str, str] = field(default_factory=dict)
    """Why the model gave no usable reply for an event, in words that hold none of its text."""


def read_facts(
    llm: ChatModel, turns: Sequence[Turn], known: Sequence[Known], *, meter: Meter
) -> LLMExtraction:
    """Read one user's turns, beside those of their facts that may now be outdated.

    A batch takes one call, or at most two for each of its turns if replies fail.
    LLMUnavailableError and TokenCapError pass through, so give one batch at a time to lose no work.
    """
    reader = _Reader(llm, known[:MAX_KNOWN], meter)
    reader.extraction.statements = {turn.event_id: [] for turn in turns}
    for batch in batches(turns):
        reader.read(batch)
    for event_id in reader.extraction.failed:
        del reader.extraction.statements[event_id]
    return reader.extraction


def estimate_cost(turns: Sequence[Turn]) -> Cost:
    """The cost of reading one user's turns, with no retries and a full list of known facts."""
    grouped = batches(turns)
    fixed = overestimate_tokens(INSTRUCTIONS + json.dumps(SCHEMA)) + MAX_KNOWN * _KNOWN_FACT_TOKENS
    return Cost(
        calls=len(grouped),
        prompt_tokens=sum(fixed + overestimate_tokens(render(batch, [])) for batch in grouped),
        most_completion_tokens=sum(_reply_tokens(batch, again=False) for batch in grouped),
    )


@dataclass(slots=True)
class _Reader:
    llm: ChatModel
    known: Sequence[Known]
    meter: Meter
    extraction: LLMExtraction = field(default_factory=LLMExtraction)

    def read(self, batch: list[Turn], *, again: bool = False) -> None:
        prompt = render(batch, [each.text for each in self.known])
        try:
            reply = self.llm.ask(
                INSTRUCTIONS,
                prompt,
                SCHEMA,
                meter=self.meter,
                max_tokens=_reply_tokens(batch, again),
            )
        except LLMReplyError as error:
            if again and len(batch) == 1:
                self.extraction.failed[batch[0].event_id] = str(error)
                return
        else:
            for item in reply["facts"]:
                self.extraction.rejected += not self._keep(item, batch)
            return
        middle = len(batch) // 2
        for half in filter(None, (batch[:middle], batch[middle:])):
            self.read(half, again=True)

    def _keep(self, item: object, batch: list[Turn]) -> bool:
        try:
            proposal = Proposal.model_validate(item)
        except ValidationError:
            return False
        ordered = [self.known[at] for at in proposal.replaces if at < len(self.known)]
        # The quote decides which turn is meant, for models miscount. The id only settles a tie.
        borne_out = {at: found for at, turn in enumerate(batch) if (found := vet(proposal, turn))}
        if proposal.turn in borne_out:
            borne_out = {proposal.turn: borne_out[proposal.turn]}
        for at, statement in borne_out.items():
            kept = self.extraction.statements[batch[at].event_id]
            if _identity(statement) not in map(_identity, kept):
                keys = replaced(statement, ordered)
                kept.append(statement.model_copy(update={"replaces": keys}))
        return bool(borne_out)


def _identity(statement: Statement) -> tuple[object, ...]:
    return statement.subject, statement.predicate, statement.object.casefold(), statement.negated


def _reply_tokens(batch: list[Turn], again: bool) -> int:
    """Tokens for the reply. A second try gets more, in case the first was cut off."""
    tokens = 300 + sum(100 + 3 * overestimate_tokens(turn.text) for turn in batch)
    return min(2 * tokens + 1_000 if again else tokens, _MAX_REPLY_TOKENS)
