"""How to reach Kafka. Each setting is a `LOREWELL_KAFKA_*` variable."""

import re
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from lorewell.schemas.errors import validating

# Room for an event at Lorewell's own limit, at four bytes a character, and for JSON's escapes.
MAX_MESSAGE_BYTES = 16 * 2**20

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(?P<port>[0-9]{1,5}))?")
_URL = re.compile(rf"https?://{_ADDRESS.pattern}(?:/[^\s,?#]*)?")


class KafkaSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LOREWELL_KAFKA_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    bootstrap_servers: str | None = None
    """`host:port`, or several with commas."""
    topic: str = Field(default="lorewell.events", pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic that carries events."""
    group: str = Field(default="lorewell", min_length=1)
    """The consumer group. Give each deployment its own."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """Whether to use TLS, a SASL login, or both."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """How to log in."""
    sasl_username: str | None = None
    """The login's name."""
    sasl_password: SecretStr | None = None
    """The login's password."""
    ssl_cafile: FilePath | None = None
    """PEM certificates to trust, in place of the system's. The host name is always checked."""
    ssl_certfile: FilePath | None = None
    """A client certificate."""
    ssl_keyfile: FilePath | None = None
    """The client certificate's key."""
    ssl_password: SecretStr | None = None
    """That key's password."""

    schema_registry_url: str | None = None
    """A registry with Confluent's API, to read Avro and Protobuf. It needs the `registry` extra."""
    schema_registry_username: str | None = None
    """Its login's name, or API key."""
    schema_registry_password: SecretStr | None = None
    """Its login's password, or API secret."""
    schema_registry_cafile: FilePath | None = None
    """PEM certificates to trust for it, in place of the system's."""

    timeout: float = Field(default=10, ge=1, le=300)
    """Seconds to wait when connecting, committing, and reading offsets or a schema."""
    delivery_timeout: float = Field(default=60, ge=2, le=86_400)
    """Seconds for which the publisher keeps trying one event."""
    session_timeout: float = Field(default=10, ge=1, le=300)
    """Seconds for which a killed consumer holds its partitions."""
    batch_size: int = Field(default=500, ge=1)
    """The most messages in a batch."""

    @field_validator("bootstrap_servers")
    @classmethod
    def _are_addresses(cls, servers: str | None) -> str | None:
        if servers is None:
            return None
        addresses = [address.strip() for address in servers.split(",")]
        for match in map(_ADDRESS.fullmatch, addresses):
            if not match or int(match["port"] or 0) > 65_535:
                raise ValueError("must be host:port, or several with commas between them")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        # Ignoring half a set-up would send users' text in the clear, or with no login.
        protocol = "LOREWELL_KAFKA_SECURITY_PROTOCOL"
        if self.uses_sasl and not (self.sasl_username and self.sasl_password):
            raise ValueError("SASL needs LOREWELL_KAFKA_SASL_USERNAME and _SASL_PASSWORD")
        if not self.uses_sasl and (self.sasl_username or self.sasl_password):
            raise ValueError(f"a SASL login needs {protocol} to be SASL_SSL or SASL_PLAINTEXT")
        if not self.uses_tls and (self.ssl_cafile or self.ssl_certfile):
            raise ValueError(f"certificates need {protocol} to be SSL or SASL_SSL")
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("LOREWELL_KAFKA_SSL_KEYFILE needs LOREWELL_KAFKA_SSL_CERTFILE")
        return self

    @model_validator(mode="after")
    def _registry_is_whole(self) -> Self:
        prefix = "LOREWELL_KAFKA_SCHEMA_REGISTRY"
        # The address appears in messages, so it may hold no password.
        if self.schema_registry_url and not _URL.fullmatch(self.schema_registry_url):
            raise ValueError(f"{prefix}_URL must be one http or https address, with no login in it")
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError(f"a registry's login needs {prefix}_USERNAME and _PASSWORD")
        return self

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")


def read_kafka_settings(**overrides: object) -> KafkaSettings:
    """The settings from the environment, with any overrides that are not None applied."""
    with validating("Bad Kafka setting: "):
        return KafkaSettings(**{name: v for name, v in overrides.items() if v is not None})  # type: ignore[arg-type]
