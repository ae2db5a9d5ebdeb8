"""Figures across agents, each limited to the repositories that the reader may see."""
