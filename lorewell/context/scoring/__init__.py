"""Cutting turns into spans, and scoring each."""
