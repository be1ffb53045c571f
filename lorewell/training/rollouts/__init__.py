"""Episodes that teach a model the six tools."""
