"""Overnight's logic. Workflow code imports this package, so this file imports nothing."""

__version__ = "0.1.0"
