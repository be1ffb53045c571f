"""The one place that builds the store, encoders, LLM client and recaller from settings."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TypeVar

from lorewell.context import Compressor
from lorewell.core.extraction import LocalExtractor
from lorewell.core.extraction.weights import labeller_network
from lorewell.core.language.tokens import estimate_tokens
from lorewell.core.tracking.tagger import Tagger, tagger_network
from lorewell.infra.datasets.versions import Datasets
from lorewell.infra.embeddings.cross_encoder import CrossEncoder
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.infra.embeddings.loading import load_encoder, load_extractors_encoder
from lorewell.infra.embeddings.word_labeller import WordLabeller
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.store import Store
from lorewell.recall.index.cache import IndexCache
from lorewell.recall.ranking.rankers import Rankers
from lorewell.recall.recall_log import RecallLog
from lorewell.recall.recaller import Recaller
from lorewell.recall.retrieval.deep import Deep
from lorewell.recall.rollups.rollups import Rollups
from lorewell.schemas.english_words import WEEKDAYS
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.ports import Encoder, ErasureLog
from lorewell.settings import Settings, reveal
from lorewell.tasks.declared import DeclaredTypes
from lorewell.tasks.services import Services
from lorewell.tasks.warehouse.change_sender import ChangeSender

Client = TypeVar("Client")

_OWN_ENCODER = "(passed in)"


def open_services(
    settings: Settings,
    *,
    encoder: Encoder | None = None,
    token_counter: Callable[[str], int] | None = None,
) -> Services:
    """Opens the store, and holds its lock until the result is closed."""
    store = Store(settings.home.expanduser(), settings.shards, settings.database_mb)
    try:
        services = services_on(store, settings, encoder=encoder, token_counter=token_counter)
        return replace(services, change_sender=_change_sender(store, settings))
    except BaseException:
        store.close()
        raise


def services_on(
    store: Store,
    settings: Settings,
    *,
    encoder: Encoder | None = None,
    token_counter: Callable[[str], int] | None = None,
) -> Services:
    llm = llm_client(partial(ChatModel, concurrency=settings.llm_concurrency), settings)
    encoders = _encoders(settings, encoder)
    indexes = IndexCache(store, settings.cache_mb << 20)
    rankers = Rankers(store, fitted=settings.ranker == "fitted")
    reranker = CrossEncoder(settings.reranker.expanduser()) if settings.reranker else None
    deep = Deep(llm, settings.llm_token_cap, reranker)
    labeller = _labeller(settings.extractor_encoder or settings.encoder)
    declared = DeclaredTypes(store, labeller)
    recall_log = RecallLog(store, declared.storable, keeps_recalls=settings.recall_log_days > 0)
    count_tokens = token_counter or estimate_tokens
    tagger = local_tagger(settings.extractor_encoder or settings.encoder)
    rollups = Rollups(tagger, encoders, WEEKDAYS.index(settings.week_start))
    return Services(
        store=store,
        encoders=encoders,
        indexes=indexes,
        recaller=Recaller(
            store, indexes, encoders, rankers, deep, rollups, recall_log, count_tokens
        ),
        extractor=LocalExtractor(labeller),
        tagger=tagger,
        declared=declared,
        llm=llm,
        llm_token_cap=settings.llm_token_cap,
        data_docs=settings.home.expanduser() / "data-docs",
        datasets=Datasets(settings.home.expanduser()),
        recall_retention=timedelta(days=settings.recall_log_days),
        judged_recall_retention=timedelta(days=settings.judged_recall_days),
        retention=timedelta(days=settings.retention_days) if settings.retention_days else None,
        erasure_log=_erasure_log(),
    )


def local_extractor(encoder: str = "default") -> LocalExtractor:
    return LocalExtractor(_labeller(encoder))


def _labeller(encoder: str) -> WordLabeller:
    return WordLabeller(partial(load_extractors_encoder, encoder), labeller_network)


def local_tagger(encoder: str = "default") -> Tagger:
    return Tagger(WordLabeller(partial(load_extractors_encoder, encoder), tagger_network))


def build_compressor(
    settings: Settings, token_counter: Callable[[str], int] | None, *, rewrite: bool
) -> Compressor:
    llm = llm_client(ChatModel, settings) if rewrite else None
    if rewrite and llm is None:
        raise InvalidInputError("A rewrite needs LOREWELL_LLM_URL and LOREWELL_LLM_MODEL.")
    return Compressor(token_counter or estimate_tokens, llm, llm_token_cap=settings.llm_token_cap)


def _erasure_log() -> ErasureLog | None:
    if not (kafka := read_kafka_settings()).bootstrap_servers:
        return None
    # Importing Kafka's client takes long enough to slow every command.
    from lorewell.infra.kafka.erasure_log import ErasureTopic

    return ErasureTopic(kafka)


def _change_sender(store: Store, settings: Settings) -> ChangeSender | None:
    if not (settings.send_changes and (kafka := read_kafka_settings()).bootstrap_servers):
        return None
    from lorewell.infra.kafka.change_topic import ChangeTopic

    return ChangeSender(store, ChangeTopic(kafka))


def _encoders(settings: Settings, own: Encoder | None) -> Encoders:
    def load(name: str) -> Encoder:
        if own and name == _OWN_ENCODER:
            return own
        return load_encoder(
            name,
            base_url=settings.encoder_url,
            api_key=reveal(settings.encoder_api_key),
            dimensions=settings.encoder_dimensions if name == settings.encoder else None,
        )

    return Encoders(_OWN_ENCODER if own else settings.encoder, load)


def llm_client(kind: Callable[..., Client], settings: Settings) -> Client | None:
    """A client of that kind for the configured LLM, if there is one."""
    if not (settings.llm_url and settings.llm_model):
        return None
    return kind(
        base_url=settings.llm_url,
        model=settings.llm_model,
        api_key=reveal(settings.llm_api_key),
        timeout=settings.llm_timeout,
        retries=settings.llm_retries,
    )
