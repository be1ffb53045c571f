"""The memory blocks that a model reads."""
