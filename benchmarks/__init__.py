"""Measurements. Each is a ratio to a peer or a baseline from the same run."""
