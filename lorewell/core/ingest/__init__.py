"""From a raw row to an event, its passages and its claims."""
