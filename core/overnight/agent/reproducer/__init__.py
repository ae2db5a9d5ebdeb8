"""The role that turns a bug report into a failing test."""
