"""From a query to a few hundred candidates."""
