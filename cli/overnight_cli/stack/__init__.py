"""The embedded stack: one supervisor for each home, which owns Temporal, the worker, the API and the sandboxes."""
