"""Memories, and the claims and edits that they are derived from."""
