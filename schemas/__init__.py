"""Frozen models, errors and quality suites that every other layer shares."""
