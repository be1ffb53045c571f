"""Feedback, and what is learnt from it."""
