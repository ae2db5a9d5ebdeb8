"""The HTTP API. Routes translate; the core decides."""
