"""The `overnight` command: a client of the API that can also start the embedded stack."""
