"""Fine-tuning, and the rollouts that teach a model the tools."""
