"""Training the weights of the model that writes code, as one more skill of the cycle."""
