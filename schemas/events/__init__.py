"""Events, and the raw rows that they are read from."""
