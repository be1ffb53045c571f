"""Events, and the rows that they arrive as."""
