"""The tools that a model may call, one to a file."""
