"""A user's memories in RAM, ready for search."""
