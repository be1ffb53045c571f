"""Words, tokens, dates and emotion."""
