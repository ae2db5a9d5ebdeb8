"""Sandboxes as Docker or Podman containers."""
