"""A tenant's own types of fact: finding them with no LLM, and keeping out those never stored."""
