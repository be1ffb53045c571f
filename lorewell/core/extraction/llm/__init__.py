"""Fact extraction by an LLM: its prompt, and the checks that its answers must pass."""
