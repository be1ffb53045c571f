"""Training data sets on disk."""
