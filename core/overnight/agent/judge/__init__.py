"""The role that decides, after a round, how a project goes on."""
