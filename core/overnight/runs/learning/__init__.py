"""Learning from use: deciding with what is learned, and the cycle that learns it."""
