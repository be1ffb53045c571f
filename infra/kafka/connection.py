"""Opening a kafka-python client: addresses, TLS and SASL, and a plain reason if it fails."""

import logging
import ssl
from typing import Any

from kafka import errors  # type: ignore[import-untyped]
from kafka.net.compat import KafkaNetClient  # type: ignore[import-untyped]
from kafka.net.manager import KafkaConnectionManager  # type: ignore[import-untyped]
from kafka.net.selector import NetworkSelector  # type: ignore[import-untyped]
from pydantic import SecretStr

from lorewell.infra.kafka.errors import refuses_login, translating
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.schemas.errors import InvalidInputError

_HANG_UPS_THAT_MEAN_NO = 3


def connect(client_class: Any, settings: KafkaSettings, **options: object) -> Any:
    """A producer, consumer or admin client that has reached the cluster."""
    _keep_messages_out_of_logs()
    networks: list[Any] = []

    def open_network(**config: object) -> Any:
        selector = NetworkSelector(**config)
        networks.append(KafkaNetClient(net=selector, manager=_Connections(selector, **config)))
        return networks[-1]

    # The admin client refuses this option.
    if "metrics_enabled" in client_class.DEFAULT_CONFIG:
        options["metrics_enabled"] = False
    try:
        with translating(settings):
            return client_class(kafka_client=open_network, **_options(settings) | options)
    except BaseException:
        # A client that fails to start leaves its thread and sockets behind, at every try.
        for network in networks:
            network.close()
        raise


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Stops at a refused login, which kafka-python would retry and then report as a timeout."""

    _refusal: BaseException | None = None
    _hang_ups = 0

    def get_connection(self, *args: object, **options: object) -> Any:
        if self.bootstrapped:
            return super().get_connection(*args, **options)
        if self._refusal:
            raise self._refusal
        connection = super().get_connection(*args, **options)
        connection.init_future.add_errback(self._note, connection)
        return connection

    def _note(self, connection: Any, error: BaseException) -> None:
        if refuses_login(error):
            self._refusal = error
        # A broker disconnects as it refuses a login, and kafka-python drops a reply that arrives
        # with the end of the stream. So repeated disconnects after the handshake count as refusal.
        elif connection.sasl_enabled and connection.broker_version and "disconnected" in str(error):
            self._hang_ups += 1
            if self._hang_ups == _HANG_UPS_THAT_MEAN_NO:
                self._refusal = errors.SaslAuthenticationFailedError()


def _options(settings: KafkaSettings) -> dict[str, object]:
    if not settings.bootstrap_servers:
        raise InvalidInputError(
            "No Kafka broker is set. Set LOREWELL_KAFKA_BOOTSTRAP_SERVERS, such as to"
            " 127.0.0.1:9092 for the one that `make kafka` starts."
        )
    return {
        "bootstrap_servers": settings.bootstrap_servers.split(","),
        "client_id": "lorewell",
        "bootstrap_timeout_ms": milliseconds(settings.timeout),
        # The default lets a client sleep for 30 s after the broker is back.
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": _tls(settings) if settings.uses_tls else None,
        "sasl_mechanism": settings.sasl_mechanism if settings.uses_sasl else None,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": _reveal(settings.sasl_password),
    }


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_cafile)
        if settings.ssl_certfile:
            # With no password at all, OpenSSL would ask for one on the terminal.
            password = _reveal(settings.ssl_password) or ""
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
    except OSError:
        raise InvalidInputError(
            "Kafka's TLS files cannot be loaded. LOREWELL_KAFKA_SSL_CAFILE, _SSL_CERTFILE and"
            " _SSL_KEYFILE must be PEM files, and _SSL_PASSWORD must open the key."
        ) from None
    return context


def _keep_messages_out_of_logs() -> None:
    """At DEBUG, kafka-python logs messages and logins, so it must not inherit that level."""
    logger = logging.getLogger("kafka")
    if logger.level == logging.NOTSET:
        logger.setLevel(max(logger.getEffectiveLevel(), logging.INFO))


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
