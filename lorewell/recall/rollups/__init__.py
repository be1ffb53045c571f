"""Answers that no single memory holds: totals, open lists and revised documents."""
