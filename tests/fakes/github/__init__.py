"""A strict GitHub on loopback, laid out like Enterprise Server, with real git behind it."""

from tests.fakes.github.description import operations
from tests.fakes.github.records import Refusal
from tests.fakes.github.server import GitHub

__all__ = ["GitHub", "Refusal", "operations"]
