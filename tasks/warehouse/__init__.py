"""Getting memories into a team's own systems: the feed of changes, its topic, and tables."""
