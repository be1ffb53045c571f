"""What feedback means, and what follows from it."""
