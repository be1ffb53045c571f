"""Adapters for other frameworks, each behind an extra."""
