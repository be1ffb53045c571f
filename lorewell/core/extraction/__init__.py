"""Extracts facts from a person's own words: locally (`LocalExtractor`), or with an LLM."""

from lorewell.core.extraction.extractor import LocalExtractor

__all__ = ["LocalExtractor"]
