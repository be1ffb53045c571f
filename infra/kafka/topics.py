"""Creating the topics that Lorewell writes to."""

from collections.abc import Mapping
from contextlib import closing, suppress

from kafka import KafkaAdminClient, errors  # type: ignore[import-untyped]

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import translating
from lorewell.infra.kafka.settings import KafkaSettings


def for_own_topic(settings: KafkaSettings, topic: str) -> KafkaSettings:
    """The store keeps what is not delivered, so an outage need not take the publisher's minute."""
    own = {"topic": topic, "delivery_timeout": max(settings.timeout, 2)}
    return settings.model_copy(update=own)


def create_topic(settings: KafkaSettings, options: Mapping[str, object]) -> bool:
    """Creates the settings' topic, unless it exists. Returns whether it is new."""
    admin = connect(KafkaAdminClient, settings, request_timeout_ms=milliseconds(settings.timeout))
    with translating(settings), closing(admin):
        if is_new := settings.topic not in admin.list_topics():
            with suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({settings.topic: options}, wait_for_metadata=True)
    return is_new
