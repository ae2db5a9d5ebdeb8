"""Projects: many agents, one goal, one branch."""
