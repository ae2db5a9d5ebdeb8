"""The name under which the benchmarks import GitHub's description."""

from tests.fakes.github.description import operations

__all__ = ["operations"]
