"""Sandboxes on this machine, in Linux namespaces."""
