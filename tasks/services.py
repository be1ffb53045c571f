"""`Services`: the store, indexes and models that every step uses, and how a step commits."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Protocol, TypeVar

from lorewell.core.memory.draft import Draft
from lorewell.core.tracking.tagger import Tagger
from lorewell.infra.datasets.versions import Datasets
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.store import Store
from lorewell.infra.tracing import span
from lorewell.recall.index.cache import IndexCache
from lorewell.recall.index.search_entries import entries_of
from lorewell.recall.recaller import Recaller
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Memory, text_id
from lorewell.schemas.memory.saved_values import SavedValue
from lorewell.schemas.memory.storage import ChangeSet, SearchEntry
from lorewell.schemas.ports import ErasureLog, Extractor
from lorewell.tasks.declared import DeclaredTypes
from lorewell.tasks.warehouse.change_sender import ChangeSender

Result = TypeVar("Result")
_NONE: Mapping[str, SearchEntry] = {}


class Runner(Protocol):
    """Runs one named step. A flow's runner makes a Prefect task of it."""

    def __call__(self, name: str, step: Callable[[], Result]) -> Result: ...


def directly(name: str, step: Callable[[], Result]) -> Result:
    with span(f"step.{name}"):
        return step()


@dataclass(frozen=True)
class Services:
    store: Store
    encoders: Encoders
    indexes: IndexCache
    recaller: Recaller
    extractor: Extractor
    tagger: Tagger
    declared: DeclaredTypes
    llm: ChatModel | None
    llm_token_cap: int | None
    data_docs: Path
    datasets: Datasets
    recall_retention: timedelta
    judged_recall_retention: timedelta
    retention: timedelta | None = None
    erasure_log: ErasureLog | None = None
    change_sender: ChangeSender | None = None
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set while the server stops, so that calls that are only waiting return at once."""
    draining: threading.Lock = field(default_factory=threading.Lock)
    """Held by whoever works off the LLM's queue."""

    def close(self) -> None:
        try:
            if self.change_sender:
                self.change_sender.stop()
            self.recaller.save_usage()
        finally:
            self.store.close()
            if self.llm:
                self.llm.close()

    def extractor_for(self, scope: Scope) -> Extractor:
        """The local extractor, with the types that this scope's tenant has declared."""
        return self.declared.extractor(scope.tenant, self.extractor)

    @contextmanager
    def drafting(self, scope: Scope, slots: Iterable[str]) -> Iterator[Draft]:
        """A draft of those slots. No other write to the user can come before its commit."""
        with self.store.user_lock(scope):
            user = self.store.user(scope)
            yield Draft(user.user_state(), user.ledger(slots))

    @span("commit")
    def commit(self, change_set: ChangeSet, ready: Mapping[str, SearchEntry] = _NONE) -> None:
        """Encodes whatever text in it has no search entry, stored or `ready`, then applies it."""
        user_state, records = change_set.user_state, change_set.records
        user = self.store.user(user_state.scope)
        texts = texts_of(records.claims, records.memories, records.saved_values)
        if unencoded := sorted(texts.keys() - user.keys(list(texts)).keys()):
            encoder = self.encoders.serving(user_state)
            given = {name: ready[name] for name in unencoded if name in ready}
            missing = {name: texts[name] for name in unencoded if name not in given}
            change_set = replace(
                change_set,
                user_state=user_state.model_copy(
                    update={"encoder": user_state.encoder or encoder.stamp}
                ),
                keys=given | entries_of(missing, encoder),
            )
        with self.store.user_lock(user_state.scope):
            user.apply(change_set)


def texts_of(
    claims: Iterable[Claim], memories: Iterable[Memory], saved_values: Iterable[SavedValue] = ()
) -> dict[str, str]:
    """The texts that need a vector, by their ids."""
    texts = [*(claim.text for claim in claims), *(memory.search_text for memory in memories)]
    texts += (passage for saved in saved_values for passage in saved.passages)
    return {text_id(text): text for text in texts}
