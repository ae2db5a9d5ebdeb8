"""One module for each wire protocol. Each has `connect(model, settings)`."""
