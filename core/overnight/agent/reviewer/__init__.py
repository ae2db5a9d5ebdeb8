"""The role that reviews a change."""
