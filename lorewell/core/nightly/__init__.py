"""The rules of deduplication, decay and summaries."""
