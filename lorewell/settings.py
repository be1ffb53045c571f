"""The settings. Each is a `LOREWELL_*` variable, and a keyword of `Lorewell`.

Kafka's are in `infra/kafka/settings.py`.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from lorewell.schemas.errors import InvalidInputError, explain


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LOREWELL_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = Path(".lorewell")
    shards: int = Field(default=4, ge=1, le=256)
    cache_mb: int = Field(default=512, ge=0)
    database_mb: int = Field(default=768, ge=64)
    date_order: Literal["dmy", "mdy"] | None = None
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    recall_log_days: int = Field(default=30, ge=0, le=36_500)
    judged_recall_days: int = Field(default=365, ge=0, le=36_500)

    encoder: str = "default"
    encoder_url: str | None = None
    encoder_api_key: SecretStr | None = None
    encoder_dimensions: int | None = Field(default=None, gt=0)

    ranker: Literal["fitted", "unfitted"] = "fitted"
    reranker: Path | None = None

    llm_url: str | None = None
    llm_model: str | None = None
    llm_api_key: SecretStr | None = None
    llm_token_cap: int | None = Field(default=None, ge=0)
    llm_timeout: float = Field(default=120, gt=0)
    llm_retries: int = Field(default=3, ge=0)
    llm_interval: float = Field(default=2, ge=0)

    url: str | None = None
    api_key: SecretStr | None = None
    timeout: float = Field(default=120, gt=0)

    host: str = "127.0.0.1"
    port: int = Field(default=8420, ge=0, le=65_535)
    tls_certfile: FilePath | None = None
    tls_keyfile: FilePath | None = None
    max_request_mb: float = Field(default=16, ge=0.05)
    rate_limit: float = Field(default=200, ge=0)

    dask_address: str | None = None
    dask_workers: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _llm_is_whole(self) -> Self:
        if bool(self.llm_url) != bool(self.llm_model):
            raise ValueError("an LLM needs both LOREWELL_LLM_URL and LOREWELL_LLM_MODEL")
        return self


def read_settings(**overrides: object) -> Settings:
    """Reads the settings from the environment. Overrides that are not None take precedence."""
    try:
        return Settings(**{name: v for name, v in overrides.items() if v is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        raise InvalidInputError(f"Bad setting: {explain(error)}") from None


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
