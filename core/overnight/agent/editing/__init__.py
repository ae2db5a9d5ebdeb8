"""Changing text files without touching any byte that the change does not name."""
