"""Erasure, retention, restores, exports and imports."""
