"""Kills parts of the stack at random moments while runs work, and then accounts for everything that they did."""
