"""Rollouts: a policy plays tasks with the six memory tools, and its moves become training data."""
