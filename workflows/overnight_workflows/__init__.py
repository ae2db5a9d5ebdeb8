"""Temporal workflows. They decide what happens next, and touch nothing."""
