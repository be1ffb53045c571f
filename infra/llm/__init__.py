"""Clients for OpenAI-compatible servers."""
