"""Encoders, and search over their vectors."""
