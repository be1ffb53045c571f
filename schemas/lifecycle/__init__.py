"""Erasure, retention, backups and backfills."""
