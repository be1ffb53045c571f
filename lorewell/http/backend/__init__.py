"""Reaching owners over HTTP."""
