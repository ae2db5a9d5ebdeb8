"""Scoring a model on tasks with hidden tests. It keeps no records in SQL; `runs/examining` does."""
