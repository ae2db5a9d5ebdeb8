"""An exam: a coder's run that ends in hidden tests, and publishes nothing."""
