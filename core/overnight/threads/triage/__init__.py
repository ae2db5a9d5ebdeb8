"""Triage on a forge: what starts it, its queue, and making an issue match our records."""
