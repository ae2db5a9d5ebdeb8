"""The role that ranks attempts whose receipts are equal."""
