"""What leaves Lorewell for a team's own systems: the feed of changes, and tables."""
