"""Sandboxes as pods, which outlive the worker that started them."""
