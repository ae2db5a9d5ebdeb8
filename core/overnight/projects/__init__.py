"""The rules of a project: its graph, its queue's search, and which attempt is best. It writes no records."""
