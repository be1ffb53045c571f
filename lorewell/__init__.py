"""Long-term memory for LLM products, run as a data pipeline."""
