"""Memories, and the records behind them."""
