"""Temporal activities: thin, repeatable calls into the core."""
