"""Bugbot on a forge: when a pull request is reviewed, what is posted on it, and what people make of that."""
