"""The settings. Each is a `LOREWELL_*` variable, and a keyword of `Lorewell`.

Kafka's are in `infra/kafka/settings.py`.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from lorewell.schemas.errors import validating


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LOREWELL_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    home: Path = Path(".lorewell")
    """The store's folder."""
    shards: int = Field(default=4, ge=1, le=256)
    """How many shards a new store has, up to 256."""
    cache_mb: int = Field(default=512, ge=0)
    """RAM for the indexes of recently served users."""
    database_mb: int = Field(default=768, ge=64)
    """RAM for DuckDB, split among shards. Each gets at least 128, and 768 in a purge or backup."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read a date such as 01/02/2024."""
    week_start: Literal["monday", "saturday", "sunday"] = "monday"
    """The first day of the week, for totals."""
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    """The nightly run removes events older than this. If unset, they are kept for good."""
    recall_log_days: int = Field(default=30, ge=0, le=36_500)
    """How long a logged recall is kept; 0 keeps none."""
    judged_recall_days: int = Field(default=365, ge=0, le=36_500)
    """How long a logged recall is kept if feedback concerns it."""
    send_changes: bool = True
    """Whether a store that has the Kafka settings sends its changes to `lorewell.changes`."""

    encoder: str = "default"
    """`default`, `multilingual`, a model's folder, or `endpoint:<model>`."""
    encoder_url: str | None = None
    """The OpenAI-compatible server of an `endpoint:` encoder."""
    encoder_api_key: SecretStr | None = None
    """That server's key, if it needs one."""
    encoder_dimensions: int | None = Field(default=None, gt=0)
    """The width of vectors to ask that server for. It is sent only if set."""
    extractor_encoder: str | None = None
    """A folder with the default encoder, which the extractor needs, for a machine with no hub."""

    ranker: Literal["fitted", "unfitted"] = "fitted"
    """The shipped ranker, or a short linear one."""
    reranker: Path | None = None
    """A cross-encoder's folder, for deep recall."""

    llm_url: str | None = None
    """An OpenAI-compatible server. Set both this and the model, or neither."""
    llm_model: str | None = None
    """The model's name on that server."""
    llm_api_key: SecretStr | None = None
    """That server's key. `OPENAI_*` variables are never used."""
    llm_token_cap: int | None = Field(default=None, ge=0)
    """The most prompt and reply tokens for one run, or for one day of a server's LLM queue."""
    llm_concurrency: int = Field(default=1, ge=1, le=64)
    """How many requests a process may have open at the LLM, each for another user."""
    llm_timeout: float = Field(default=120, gt=0)
    """Seconds to wait for one request to the LLM."""
    llm_retries: int = Field(default=3, ge=0)
    """Further requests during an outage, with growing pauses."""
    llm_interval: float = Field(default=2, ge=0)
    """Seconds between a server's checks of the LLM queue; 0 leaves it to the nightly run."""

    url: str | None = None
    """The server that a client uses, or several with commas."""
    api_key: SecretStr | None = None
    """The client's key. If unset, the server of `LOREWELL_HOME` is sent that folder's own."""
    timeout: float = Field(default=120, gt=0)
    """Seconds that a client waits, except for runs over the store, erasures and exports."""

    host: str = "127.0.0.1"
    """The address on which the server listens."""
    port: int = Field(default=8420, ge=0, le=65_535)
    """The port on which the server listens."""
    tls_certfile: FilePath | None = None
    """A PEM certificate. With this and its key, the server serves HTTPS."""
    tls_keyfile: FilePath | None = None
    """The certificate's PEM key."""
    max_request_mb: float = Field(default=16, ge=0.05)
    """A larger request gets status 413."""
    rate_limit: float = Field(default=200, ge=0)
    """Requests a second for each key at each server; 0 is no limit. Operators have none."""

    dask_address: str | None = None
    """A running Dask scheduler for the nightly flow."""
    dask_workers: int = Field(default=0, ge=0)
    """The size of a local Dask cluster for the nightly flow; 0 starts none."""

    @model_validator(mode="after")
    def _llm_is_whole(self) -> Self:
        if bool(self.llm_url) != bool(self.llm_model):
            raise ValueError("an LLM needs both LOREWELL_LLM_URL and LOREWELL_LLM_MODEL")
        return self


def read_settings(**overrides: object) -> Settings:
    """Reads the settings from the environment. Overrides that are not None take precedence."""
    with validating("Bad setting: "):
        return Settings(**{name: v for name, v in overrides.items() if v is not None})  # type: ignore[arg-type]


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
