"""Telling other systems about runs: signed webhooks, and messages in Slack's format."""
