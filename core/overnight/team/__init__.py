"""The people who use an installation: how they sign in, and what they may see and do."""
