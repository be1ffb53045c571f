"""Facts from a person's own words, with no LLM."""

from lorewell.core.extraction.extractor import LocalExtractor

__all__ = ["LocalExtractor"]
