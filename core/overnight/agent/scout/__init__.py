"""The role that looks for what a schedule's prompt asks for."""
