"""Ingest: from rows and Kafka messages to events, passages and facts."""
