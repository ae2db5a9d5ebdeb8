"""A review as a run: accepting one, its stages, and what becomes of its findings."""
