"""Whether training carries a fact across a summary. It shows the mechanism, and nothing of coding skill."""
