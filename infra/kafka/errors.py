"""Translates kafka-python's errors into Lorewell's, whose messages say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors  # type: ignore[import-untyped]

from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.schemas.errors import LorewellError, TransientError


class BrokerUnavailableError(TransientError):
    """Kafka is down, out of reach or too slow."""


class BrokerRefusedError(LorewellError):
    """Kafka answered and said no. Trying again unchanged will not help."""


def translate(error: BaseException, settings: KafkaSettings) -> LorewellError:
    kafka, name = f"Kafka at {settings.bootstrap_servers}", type(error).__name__
    if refusal := _refusal(error, settings):
        return BrokerRefusedError(f"{kafka} {refusal}")
    if isinstance(error, errors.RetriableError):
        return BrokerUnavailableError(
            f"{kafka} does not answer ({name}). Check that it is running, and check"
            " LOREWELL_KAFKA_BOOTSTRAP_SERVERS and LOREWELL_KAFKA_SECURITY_PROTOCOL."
        )
    return BrokerRefusedError(f"{kafka} answered {name}.")


@contextmanager
def translating(settings: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise translate(error, settings) from None


def refuses_login(error: BaseException) -> bool:
    """Whether a connection failed on its login or certificate, which waiting will not fix."""
    sasl = errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError
    return isinstance(error, sasl) or _distrusted(error)


def _distrusted(error: BaseException) -> bool:
    # kafka-python keeps only the text of an SSLError.
    return "CERTIFICATE_VERIFY_FAILED" in str(error)


def _refusal(error: BaseException, settings: KafkaSettings) -> str | None:
    if _distrusted(error):
        return (
            "has a certificate that is not trusted, has expired or names another host. Check"
            " LOREWELL_KAFKA_SSL_CAFILE."
        )
    match error:
        case errors.SaslAuthenticationFailedError() | errors.UnsupportedSaslMechanismError():
            return (
                f"refused the login by {settings.sasl_mechanism}. Check"
                " LOREWELL_KAFKA_SASL_USERNAME, _SASL_PASSWORD and _SASL_MECHANISM."
            )
        case errors.GroupAuthorizationFailedError():
            return f"denies access to the group {settings.group}. Check its ACLs."
        case errors.AuthorizationError():
            return f"denies access to the topic {settings.topic}. Check its ACLs."
        case errors.MessageSizeTooLargeError() | errors.RecordListTooLargeError():
            return f"takes no message this large. Raise max.message.bytes on {settings.topic}."
        case errors.InvalidSessionTimeoutError():
            return "does not allow this LOREWELL_KAFKA_SESSION_TIMEOUT."
    return None
