"""The checks of `lorewell doctor`. Each only reads, and gives up after `timeout` seconds."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

from pydantic import ValidationError

from lorewell.cli.views import count
from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.connection import Connection
from lorewell.infra.embeddings.cross_encoder import CrossEncoder
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.infra.embeddings.endpoint_encoder import EndpointEncoder
from lorewell.infra.embeddings.loading import load_encoder
from lorewell.infra.kafka.probe import has_topic
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.infra.store import server_address
from lorewell.infra.store.inspection import inspect
from lorewell.schemas.api.doctor import Check, Checkup, Contents, State
from lorewell.schemas.api.health import Health
from lorewell.schemas.errors import (
    EncoderError,
    InvalidInputError,
    LLMReplyError,
    LorewellError,
    StoreInUseError,
    UnknownKeyError,
)
from lorewell.schemas.llm_replies import STRING, record
from lorewell.schemas.ports import Encoder
from lorewell.schemas.reports import StoreStatus
from lorewell.settings import Settings, read_settings, reveal
from lorewell.wiring import llm_client

Finding = tuple[State, str]

_ANSWER = record(say=STRING)
_REPLY_TOKENS = 1024


def check_all(timeout: float) -> Checkup:
    """Runs the checks in parallel, so that their timeouts do not add up."""
    ask_prefect = _prefect_check(timeout)
    with ThreadPoolExecutor() as threads:
        checks = _lorewell_checks(threads, timeout) | {"broker": partial(_broker, timeout)}
        others = threads.map(_run, checks, checks.values())
        # On this thread, because Prefect keeps its settings in a context variable.
        prefect = _run("prefect", ask_prefect)
        return Checkup(checks=(*others, prefect))


def _lorewell_checks(
    threads: ThreadPoolExecutor, timeout: float
) -> dict[str, Callable[[], Finding]]:
    try:
        settings = read_settings().model_copy(update={"llm_timeout": timeout, "llm_retries": 0})
    except InvalidInputError as error:
        cause = f"{error}. Mend that LOREWELL_ variable, or unset it."
        return {"settings": lambda: ("problem", cause)}
    if settings.url:
        return {
            "store": partial(_servers, settings.url, settings, timeout),
            "encoder": lambda: ("untested", "It is the server's. Run `lorewell doctor` there."),
            "llm": partial(_llm, settings),
        }
    folder = threads.submit(lambda: inspect(settings.home.expanduser()))
    return {
        "store": partial(_store, settings, folder, timeout),
        "encoder": partial(_encoder, settings, folder, timeout),
        "llm": partial(_llm, settings),
    }


def _run(part: str, check: Callable[[], Finding]) -> Check:
    try:
        state, detail = check()
    except LorewellError as error:
        state, detail = "problem", str(error)
    except OSError as error:
        state, detail = "problem", f"{error.filename}: {error.strerror}. Check that path."
    except Exception as error:  # noqa: BLE001 - The other parts are still worth knowing.
        # Another library's message may quote a key.
        state, detail = "problem", f"Its check raised {type(error).__name__}. Check its settings."
    return Check(part=part, state=state, detail=detail)


def _store(settings: Settings, folder: Future[Contents | None], timeout: float) -> Finding:
    home = settings.home.expanduser()
    try:
        contents = folder.result()
    except StoreInUseError as error:
        if posted := server_address.read(home):
            return _servers(posted[0], settings, timeout)
        return "untested", f"{error} To share it between programs, run `lorewell serve`."
    if contents is None:
        return "ok", f"None yet at {home}. The first ingest creates it."
    return "ok", f"{home}: {_counts(contents)}"


def _servers(urls: str, settings: Settings, timeout: float) -> Finding:
    key = reveal(settings.api_key)
    with (
        closing(Cluster(urls, key, timeout, settings.home)) as cluster,
        closing(Connection(key, timeout, settings.home)) as connection,
    ):
        try:
            healths = {server: _health(connection, server) for server in cluster.all()}
        except UnknownKeyError:
            return "problem", (
                "The server does not know this key, or wants one. Set LOREWELL_API_KEY to a key"
                " from `lorewell keys create`."
            )
    degraded = [
        f"{server} is degraded. {' '.join(health.problems or ['Run `lorewell doctor` there.'])}"
        for server, health in healths.items()
        if health.status != "ok"
    ]
    if degraded:
        return "problem", " ".join(degraded)
    return "ok", " ".join(
        f"{server}: {_counts(health.store)}" if health.store else f"{server} answers."
        for server, health in healths.items()
    )


def _health(connection: Connection, server: str) -> Health:
    with connection.open(server, "/v1/health") as response, suppress(ValidationError):
        return Health.model_validate_json(response.read())
    raise LorewellError(f"{server} does not answer as Lorewell does. Check LOREWELL_URL.")


def _counts(store: Contents | StoreStatus) -> str:
    held = f"{count(store.users, 'user')}, {count(store.events, 'event')}."
    if store.dead_letters:
        return f"{held} {count(store.dead_letters, 'dead letter')}: see `lorewell dead-letters`."
    return held


def _encoder(settings: Settings, folder: Future[Contents | None], timeout: float) -> Finding:
    try:
        stamp = Encoders(settings.encoder, partial(_load, settings, timeout)).configured().stamp
    except EncoderError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return "untested", "Not downloaded yet. Its first use fetches it from huggingface.co."
        raise
    if settings.reranker:
        CrossEncoder(settings.reranker.expanduser()).log_odds("a query", ["a passage"])
    stored = None if folder.exception() else folder.result()
    if stored and (others := {each.name for each in stored.encoders if not each.matches(stamp)}):
        return "problem", (
            f"The store has vectors of another encoder ({', '.join(sorted(others))}). Run"
            " `lorewell reindex`, or set LOREWELL_ENCODER back."
        )
    return "ok", f"{stamp.name}, {stamp.width} wide."


def _load(settings: Settings, timeout: float, name: str) -> Encoder:
    url, key = settings.encoder_url, reveal(settings.encoder_api_key)
    width = settings.encoder_dimensions
    encoder = load_encoder(name, base_url=url, api_key=key, dimensions=width)
    if not (url and isinstance(encoder, EndpointEncoder)):
        return encoder
    # Rebuilt with no retries, as the usual encoder would wait minutes for an outage to end.
    model = name.partition(":")[2].strip()
    return EndpointEncoder(
        model, base_url=url, api_key=key, dimensions=width, timeout=timeout, retries=0
    )


def _llm(settings: Settings) -> Finding:
    if not (llm := llm_client(ChatModel, settings)):
        return "off", "Optional. For richer facts, set LOREWELL_LLM_URL and LOREWELL_LLM_MODEL."
    meter = Meter(settings.llm_token_cap)
    try:
        with closing(llm):
            llm.ask("Answer in JSON.", "Say ok.", _ANSWER, meter=meter, max_tokens=_REPLY_TOKENS)
    except LLMReplyError as error:
        return "problem", f"{error} Set LOREWELL_LLM_MODEL to a model that answers in JSON."
    return "ok", f"{llm.model} answers in JSON."


def _broker(timeout: float) -> Finding:
    kafka = read_kafka_settings(timeout=timeout)
    if not kafka.bootstrap_servers:
        return "off", "Optional. To take events from Kafka, set LOREWELL_KAFKA_BOOTSTRAP_SERVERS."
    if has_topic(kafka):
        return "ok", f"{kafka.bootstrap_servers} has the topic {kafka.topic}."
    return "ok", (
        f"{kafka.bootstrap_servers} answers, and shows no topic {kafka.topic} yet. Create it,"
        " unless the broker does so on first use."
    )


def _prefect_check(timeout: float) -> Callable[[], Finding]:
    """Imports Prefect here, to catch its error for a bad setting, which would quote the value."""
    try:
        from lorewell.flows.prefect_server import reach_server
    except (ValueError, OSError):
        cause = "Prefect cannot read its settings. Check PREFECT_ variables and profiles.toml."
        return lambda: ("problem", cause)
    return lambda: _prefect(reach_server(timeout))


def _prefect(host: str | None) -> Finding:
    if host:
        return "ok", f"{host} answers."
    return "off", "Optional: `lorewell run` starts its own. For schedules, set PREFECT_API_URL."
