"""Reviewing a change: what to read, what counts as proof, and what to say. It keeps no records and calls no forge."""
