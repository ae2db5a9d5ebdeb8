"""A run from submission to its end, one module for each stage."""
