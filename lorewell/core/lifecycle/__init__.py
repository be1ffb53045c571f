"""The rules of erasure, retention and backfills."""
