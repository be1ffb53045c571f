"""`Compressor` and `Session`: compress a conversation at once, or turn by turn as it grows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, Field, StrictInt, StrictStr, ValidationError

from lorewell.context.compression import editing
from lorewell.context.compression.budget import TokenCounter
from lorewell.context.compression.compaction import Limits, compact
from lorewell.context.compression.extracts import intact
from lorewell.context.compression.messages import Given, admit
from lorewell.context.compression.rewrites import Rewriter
from lorewell.context.scoring.worth import Weights, default_weights
from lorewell.core.language.tokens import estimate_tokens
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, NewerFormatError, checked, explain
from lorewell.schemas.recall.context import Compressed, Fallback, SessionState

BUDGET = 2_000
RECENT = 2
FILL = 0.8


class _Options(Frozen):
    budget: Annotated[StrictInt, Field(gt=0)] = BUDGET
    recent: Annotated[StrictInt, Field(ge=0)] = RECENT
    fill: Annotated[float, Field(gt=0, le=1)] = FILL
    pinned: tuple[StrictStr, ...] = ()
    query: StrictStr | None = None
    message_tokens: Annotated[StrictInt, Field(ge=0)] = 0


class Compressor:
    """Compresses conversations. It holds settings and no state, so threads may share it.

    An `llm` takes one call at a time, so give several to rewrite in parallel. `llm_token_cap`
    limits what one compaction spends. `message_tokens` is what a provider adds to each message.
    With `mask_secrets` off, secrets are still masked for the `llm`.
    """

    def __init__(
        self,
        count_tokens: Callable[[str], int] = estimate_tokens,
        llm: ChatModel | Sequence[ChatModel] | None = None,
        *,
        llm_token_cap: int | None = None,
        message_tokens: int = 0,
        mask_secrets: bool = True,
        weights: Weights | None = None,
    ) -> None:
        checked(_Options, message_tokens=message_tokens)
        self.counter = TokenCounter(count_tokens, message_tokens)
        self.mask_secrets = mask_secrets
        self._llms = llm if isinstance(llm, Sequence) else [llm] if llm else []
        self._llm_token_cap, self._weights = llm_token_cap, weights

    def compress(
        self,
        events: Given | Iterable[Given],
        budget: int = BUDGET,
        query: str | None = None,
        *,
        recent: int = RECENT,
        pinned: str | Iterable[str] = (),
    ) -> Compressed:
        """Raises BudgetError if system messages, pinned text and `recent` turns do not fit."""
        return self.session(budget, recent=recent, pinned=pinned, fill=1).add(events, query)

    def session(
        self,
        budget: int = BUDGET,
        *,
        recent: int = RECENT,
        pinned: str | Iterable[str] = (),
        fill: float = FILL,
        state: SessionState | str | bytes | None = None,
    ) -> "Session":
        """Starts a session, or resumes one, with its pinned text, from a `state` or its JSON.

        A compaction fills the share `fill` of the room for older turns, and leaves the rest free.
        """
        texts = [pinned] if isinstance(pinned, str) else pinned
        options = checked(_Options, budget=budget, recent=recent, pinned=texts, fill=fill)
        start = self._opening(options.pinned) if state is None else _restored(state)
        return Session(self, Limits(budget, options.fill, recent), start)

    def compact(
        self, state: SessionState, limits: Limits, query: str | None
    ) -> tuple[SessionState, list[Fallback]]:
        weights = self._weights or default_weights()
        state, extracts = compact(state, limits, query, self.counter, weights)
        if not self._llms:
            return state.model_copy(update={"rewrites": {}}), []
        rewriter = Rewriter(self._llms, Meter(self._llm_token_cap), self.counter)
        segments, accepted, fallbacks = rewriter.rewrite(extracts, state.rewrites, limits.budget)
        changes = {"segments": tuple(segments), "rewrites": accepted}
        return state.model_copy(update=changes), fallbacks

    def _opening(self, pinned: Iterable[str]) -> SessionState:
        notes = [
            {"event_id": f"pinned:{at}", "role": "system", "content": text}
            for at, text in enumerate(pinned)
        ]
        turns, _ = admit(notes, (), -len(notes), mask_secrets=self.mask_secrets)
        return SessionState(turns=tuple(turns), segments=tuple(map(intact, turns)))


class Session:
    """One conversation, for one thread at a time. A call that raises changes nothing."""

    def __init__(self, compressor: Compressor, limits: Limits, state: SessionState) -> None:
        self._compressor, self._limits = compressor, limits
        self._state, self._context = state, Compressed()
        # A resumed session may have a smaller budget, or another counter.
        self._settle(state, limits)

    @property
    def context(self) -> Compressed:
        """The result of the latest step."""
        return self._context

    @property
    def state(self) -> SessionState:
        return self._state

    def add(
        self,
        events: Given | Iterable[Given],
        query: str | None = None,
        *,
        recent: int | None = None,
    ) -> Compressed:
        """Appends one event or several, and compacts only if the budget demands it.

        `recent` takes the place of the session's own for this step.
        """
        limits = self._limits if recent is None else self._limits._replace(recent=recent)
        checked(_Options, query=query, recent=limits.recent)
        state = self._state
        turns, read = admit(
            listed(events), state.turns, state.received, mask_secrets=self._compressor.mask_secrets
        )
        changes = {
            "received": state.received + read,
            "turns": (*state.turns, *turns),
            "segments": (*state.segments, *map(intact, turns)),
        }
        return self._settle(state.model_copy(update=changes), limits, query)

    def compact(self, budget: int | None = None, query: str | None = None) -> Compressed:
        """Compacts now: to `budget` if that is less than the session's, else as a step would."""
        limits = self._limits
        checked(_Options, budget=limits.budget if budget is None else budget, query=query)
        if budget is not None and budget < limits.budget:
            limits = limits._replace(budget=budget, fill=1)
        return self._compact(self._state, limits, query)

    def filter(self, about: str, *, keep: bool = False) -> Compressed:
        """Drops the older turns that share a word with `about`, or with `keep` all the others."""
        checked(_Options, query=about)
        state = editing.filtered(self._state, about, keep, self._limits.recent)
        if state is not self._state:
            # What is left comes back in its full wording, and must not take more room than before.
            self._settle(state, self._limits._replace(budget=self._context.tokens, fill=1))
            self._context = self._context.model_copy(update={"compacted": True})
        return self._context

    def rewind(self, earlier: SessionState) -> Compressed:
        """Brings back the turns of an earlier state of this session. Those added since stay."""
        self._settle(editing.rewound(self._state, earlier), self._limits)
        self._context = self._context.model_copy(update={"compacted": True})
        return self._context

    def _settle(self, state: SessionState, limits: Limits, query: str | None = None) -> Compressed:
        tokens = self._compressor.counter.size(state.segments)
        if tokens > limits.budget:
            return self._compact(state, limits, query)
        self._state, self._context = state, Compressed(segments=state.segments, tokens=tokens)
        return self._context

    def _compact(self, state: SessionState, limits: Limits, query: str | None) -> Compressed:
        state, fallbacks = self._compressor.compact(state, limits, query)
        context = Compressed(
            segments=state.segments,
            tokens=self._compressor.counter.size(state.segments),
            compacted=True,
            fallbacks=tuple(fallbacks),
        )
        self._state, self._context = state, context
        return context


def listed(events: Given | Iterable[Given]) -> Iterable[Given]:
    if isinstance(events, Mapping | BaseModel):
        return [events]
    if isinstance(events, str | bytes) or not isinstance(events, Iterable):
        raise InvalidInputError(f"Give events or messages, not {type(events).__name__}.")
    return events


def _restored(state: SessionState | str | bytes) -> SessionState:
    try:
        if isinstance(state, str | bytes):
            return SessionState.model_validate_json(state)
        return SessionState.model_validate(state)
    except ValidationError as error:
        if any(problem["loc"] == ("version",) for problem in error.errors()):
            raise NewerFormatError(
                "A later release wrote this session. Upgrade Lorewell."
            ) from None
        raise InvalidInputError(f"This is not a session's state: {explain(error)}.") from None
