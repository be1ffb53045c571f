"""A reader for each other product's export."""
