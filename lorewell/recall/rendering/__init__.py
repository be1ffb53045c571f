"""From scored candidates to the items that are shown."""
