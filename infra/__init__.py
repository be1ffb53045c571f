"""Adapters for the outside world: the store, Kafka, files, LLMs and encoders."""
