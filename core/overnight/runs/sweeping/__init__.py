"""Sweeps as records and runs: schedules, the scout, the ledger, and one coding agent for each proposal."""
