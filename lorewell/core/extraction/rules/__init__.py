"""From clauses to statements."""
