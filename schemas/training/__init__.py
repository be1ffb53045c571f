"""Training data, fine-tuning and rollouts."""
