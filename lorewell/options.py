"""The clients' keyword arguments, for editors and type checkers. `Settings` validates them."""

from collections.abc import Callable
from os import PathLike
from typing import Literal, TypedDict

from pydantic import SecretStr

from lorewell.schemas.ports import Encoder
from lorewell.tasks.services import Runner


class _Shared(TypedDict, total=False):
    shards: int | None
    cache_mb: int | None
    database_mb: int | None
    date_order: Literal["dmy", "mdy"] | None
    week_start: Literal["monday", "saturday", "sunday"] | None
    retention_days: int | None
    recall_log_days: int | None
    judged_recall_days: int | None
    send_changes: bool | None
    encoder_url: str | None
    encoder_api_key: str | SecretStr | None
    encoder_dimensions: int | None
    extractor_encoder: str | None
    ranker: Literal["fitted", "unfitted"] | None
    reranker: str | PathLike[str] | None
    llm_url: str | None
    llm_model: str | None
    llm_api_key: str | SecretStr | None
    llm_token_cap: int | None
    llm_concurrency: int | None
    llm_timeout: float | None
    llm_retries: int | None
    llm_interval: float | None
    url: str | None
    api_key: str | SecretStr | None
    timeout: float | None
    host: str | None
    port: int | None
    tls_certfile: str | PathLike[str] | None
    tls_keyfile: str | PathLike[str] | None
    max_request_mb: float | None
    rate_limit: float | None
    dask_address: str | None
    dask_workers: int | None


class SettingOptions(_Shared, total=False):
    """The `LOREWELL_*` variables, in lower case and without the prefix. None means not given."""

    encoder: str | None


class ClientOptions(_Shared, total=False):
    """The settings, and the objects that no variable can hold."""

    encoder: str | Encoder | None
    token_counter: Callable[[str], int] | None
    """Counts the tokens of a text for budgets, in place of the estimate."""
    runner: Runner
    """Wraps each step of the pipeline. The flows use it to make a Prefect task of each."""
