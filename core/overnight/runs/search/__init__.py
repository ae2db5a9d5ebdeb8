"""Search on a server: for agents, for the API, and keeping the indexes fresh."""
