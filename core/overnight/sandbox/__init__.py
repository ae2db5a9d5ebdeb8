"""Where untrusted code runs, and its only way out."""
