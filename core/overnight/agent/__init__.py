"""The one agent loop, its tools, and the roles that it plays."""
