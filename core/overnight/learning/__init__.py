"""Learning from use, as plain functions. It keeps no records; `runs/learning` does."""
