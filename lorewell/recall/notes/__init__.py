"""A user's memories as notes, which is how mem0's API shows them."""
