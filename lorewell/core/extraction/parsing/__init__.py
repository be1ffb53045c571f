"""From a sentence to tagged tokens, clauses and phrases."""
