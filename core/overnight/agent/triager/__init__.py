"""The role that sorts an issue."""
