"""Recall: index a user's memories, retrieve candidates, rank them and render them for a model."""
