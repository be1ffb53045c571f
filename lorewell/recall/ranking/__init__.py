"""Scoring the candidates."""
