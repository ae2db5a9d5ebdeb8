"""The stages of a run. Each is safe to repeat, and ends by recording which comes next."""
