"""Recall, prompts, compression and their evaluation."""
