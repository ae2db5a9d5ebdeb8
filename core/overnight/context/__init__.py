"""What the model is told: the task and the repository's rules."""
