"""The role that keeps a project's graph of tasks."""
