"""Deriving facts from claims and edits."""
