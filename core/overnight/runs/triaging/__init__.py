"""Triage as runs: the triager, the reproducer, and what people do with their results."""
