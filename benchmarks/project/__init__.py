"""A scripted project with conflicts, failing changes and kills, and an audit of its branch."""
