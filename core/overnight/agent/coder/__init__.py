"""The role that changes code."""
